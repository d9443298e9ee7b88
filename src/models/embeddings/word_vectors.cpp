#include "tare/word_vectors.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/arrays.hpp"
#include "io/file_text.hpp"
#include "models/embeddings/word_search.hpp"

namespace tare {

using namespace detail;

WordVectors::WordVectors(Ids words, std::vector<float> values) {
  require(!words.empty(), "there are no words");
  const std::size_t width = values.size() / words.size();
  require(
      width > 0 && width <= std::numeric_limits<int>::max() && values.size() % words.size() == 0,
      "{} values do not make a vector for each of {} words", values.size(), words.size());
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad != values.end()) {
    refuse("the vector of {} is not finite", shown(words.name((bad - values.begin()) / width)));
  }
  words_ = std::make_shared<const Ids>(std::move(words));
  values_ = Array(std::move(values));
}

WordVectors WordVectors::on_device(Context& context) const {
  WordVectors moved = *this;
  move_to(queue_of(context), moved.values_);
  return moved;
}

std::vector<Scored> nearest_words(Context& context, const WordVectors& vectors,
                                  const std::vector<std::string>& like,
                                  const std::vector<std::string>& unlike, std::int32_t count) {
  require(count >= 1, "`count` is {}; it must be at least 1", count);
  require(!like.empty() || !unlike.empty(), "there is no word to search from");
  WordQuery query;
  const auto add = [&](const std::string& word, float sign) {
    const std::int32_t row = vectors.words().find(word);
    require(row != kUnknown, "there is no vector for the word {}", shown(word));
    query.terms.push_back({row, sign});
    query.excluded.push_back(row);
  };
  for (const std::string& word : like) add(word, 1);
  for (const std::string& word : unlike) add(word, -1);

  std::vector<Scored> nearest;
  const WordSearch search(queue_of(context), vectors);
  for (const auto [row, cosine] :
       search.nearest({query}, std::min(count, vectors.words().size()))) {
    if (row >= 0) nearest.push_back({std::string(vectors.words().name(row)), row, cosine});
  }
  return nearest;
}

}  // namespace tare
