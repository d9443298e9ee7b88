"""A tutorial: train a recommender, check it on what came next, and serve it.

    python recommender.py FOLDER

The folder is MovieLens latest-small, from https://grouplens.org/datasets/movielens/.
"""

import sys
from pathlib import Path

import pandas as pd
import tare

folder = Path(sys.argv[1])
ratings = pd.read_csv(folder / "ratings.csv")  # userId, movieId, rating, timestamp
titles = pd.read_csv(folder / "movies.csv", index_col="movieId")["title"]

# A recommender learns from the past and is judged on what comes next, so hold out each user's
# latest five films. To say what they will watch, it is enough to know which ones they rated at all.
train, recent = tare.split(ratings.drop(columns="rating"), latest=5)
plain = tare.fit("pu", train)

# Tastes drift. `adapt` tries ways to weigh old rows less, on the latest rows of `train`, and trains
# under the best. It never sees `recent`, so that is a fair test.
model = tare.fit("pu", train, adapt="next")
print("The weighting:", model.weighting)
comparison = model.evaluate(recent, against=plain, count=20)
print(comparison.differences)

# Ids come back as they went in, so they index your own tables.
print("For user 1:", [titles[film] for film, _ in model.recommend(1, 3)])
like_star_wars = [titles[film] for film, _ in model.similar(260, 3)]
print("Like Star Wars:", like_star_wars)

# A visitor who is not in the model needs only a history: here, Toy Story and its sequel.
print("For a visitor:", [titles[film] for film, _ in model.recommend(history=[1, 3114], count=3)])

# The nightly job: everyone's lists as one table, and a file that the program and C++ load too.
model.recommend_many(count=10).to_parquet("lists.parquet")
model.save("films.tare")

# The next day, add the new rows without training from the start.
today = tare.load("films.tare").update(recent)
print("For user 1 now:", [titles[film] for film, _ in today.recommend(1, 3)])
