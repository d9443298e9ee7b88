# Made from the field tables by `python -m tare._stubs`.

from collections.abc import Iterable
from typing import Any, Literal, TypedDict

class _Rule(TypedDict, total=False):
    user_half_life: float | None
    user_floor: float | None
    item_half_life: float | None
    item_floor: float | None
    value_weights: float | Iterable[float] | None
    value_edges: float | Iterable[float] | None

class _Weigh(TypedDict, total=False):
    method: Literal["auto", "soft", "hard", "slack", "ks", "probabilistic", "rake", "recency", "kde", "logistic", "kmm", "kliep", "lsif", "ulsif", "rulsif", "discrepancy", "chosen", "rule"] | None
    means: bool | None
    columns: str | Iterable[str | int | None] | None
    coordinates: str | Iterable[str | int | None] | None
    base_column: str | int | None
    target_column: str | int | None
    target_size: float | None
    categorical: str | Iterable[str | int | None] | None
    leave_out: str | Iterable[str | int | None] | None
    bins: int | None
    binning: Literal["quantile", "uniform"] | None
    time_unit: int | None
    lambda_: float | Iterable[float] | None
    distance: Literal["quadratic", "entropy"] | None
    tolerance: float | None
    max_passes: int | None
    limit: float | Iterable[float] | None
    significance: float | None
    min_ratio: float | None
    max_ratio: float | None
    keep_total: bool | None
    drop_unreachable: bool | None
    pool_rare: bool | None
    solver: Literal["auto", "lbfgs", "newton", "gauss-seidel", "fista"] | None
    sigma: float | None
    target_sigma: float | None
    plain_kernel: bool | None
    beta: float | None
    centers: int | None
    ridge: float | None
    epsilon: float | None
    standardize: bool | None
    max_levels: int | None
    half_life: float | None
    adapt: Literal["next", "future"] | None
    learner: Literal["auto", "mf", "pu"] | None
    for_new_rows: bool | None
    seed: int | None
    flatten: float | None
    clip_quantile: float | None
    max_weight: float | None
    min_weight: float | None
    raw: bool | None
    population: float | None

class _Features(TypedDict, total=False):
    id_column: str | int | None
    value_separator: str | int | None
    columns: str | Iterable[str | int | None] | None
    standardize: bool | None
    max_levels: int | None
    categorical: str | Iterable[str | int | None] | None
    leave_out: str | Iterable[str | int | None] | None

class _Reading(TypedDict, total=False):
    threads: int | None
    separator: str | int | None
    header: bool | None
    skip_lines: int | None
    encoding: str | int | None
    quotes: bool | None
    empty_rows: bool | None
    literal_na: bool | None
    decimal: Literal["auto", "point", "comma"] | None
    date_order: Literal["auto", "day-first", "month-first"] | None
    times_in: Literal["auto", "seconds", "days"] | None
    log_columns: str | Iterable[str | int | None] | None
    ignore_values: bool | None
    text_columns: str | Iterable[str | int | None] | None
    label_column: str | int | None

class _Context(TypedDict, total=False):
    device: Any
    gpu_index: int | None
    threads: int | None
    memory_limit: int | None
    portable_kernels: bool | None
    stream: Any
    progress: Any

class _Matching(TypedDict, total=False):
    coordinates: str | Iterable[str | int | None] | None
    bins: int | None
    binning: Literal["quantile", "uniform"] | None
    time_unit: int | None
    lambda_: float | Iterable[float] | None
    max_weight: float | None
    min_weight: float | None
    keep_total: bool | None
    drop_unreachable: bool | None
    distance: Literal["quadratic", "entropy"] | None
    match_solver: Literal["auto", "lbfgs", "newton", "gauss-seidel", "fista"] | None
    match_tolerance: float | None
    match_max_passes: int | None

class _UserFeatures(TypedDict, total=False):
    user_id_column: str | int | None
    user_value_separator: str | int | None
    user_columns: str | Iterable[str | int | None] | None
    user_standardize: bool | None
    user_max_levels: int | None
    user_categorical: str | Iterable[str | int | None] | None
    user_leave_out: str | Iterable[str | int | None] | None

class _ItemFeatures(TypedDict, total=False):
    item_id_column: str | int | None
    item_value_separator: str | int | None
    item_columns: str | Iterable[str | int | None] | None
    item_standardize: bool | None
    item_max_levels: int | None
    item_categorical: str | Iterable[str | int | None] | None
    item_leave_out: str | Iterable[str | int | None] | None

class _Weights(TypedDict, total=False):
    weights: Any

class _SideWeights(TypedDict, total=False):
    user_weights: Any
    item_weights: Any

class _Training(TypedDict, total=False):
    validation: Any
    validation_weights: Any
    warm_start: Any
    checkpoint: Any
    target: Any
    edges: Any

class _Graphs(TypedDict, total=False):
    user_graph: Any
    item_graph: Any
    undirected: Any

class _Sides(TypedDict, total=False):
    user_features: Any
    item_features: Any

class _Bases(TypedDict, total=False):
    base_weights: Any
    target_weights: Any
    edges: Any

class MfKeywords(_Graphs, _SideWeights, _Rule, _Weights, _Training, _Matching, _Reading, _Context, total=False):
    solver: Literal["auto", "als", "cg", "cd", "sgd"] | None
    rank: int | None
    iterations: int | None
    l2: float | None
    l2_exponent: float | None
    bias_l2: float | None
    rate: float | None
    cg_steps: int | None
    full_precision: bool | None
    adapt: Literal["next", "future", "none"] | None
    keep_seen: bool | None
    seed: int | None
    tune: bool | None
    patience: int | None
    drop_absent: bool | None
    checkpoint_every: int | None
    time_limit: float | None
    graph_penalty: Literal["individual", "average"] | None
    graph_strength: float | None
    graph_cg_steps: int | None

class SvdppKeywords(_SideWeights, _Rule, _Weights, _Training, _Matching, _Reading, _Context, total=False):
    solver: Literal["auto", "als", "cg", "cd"] | None
    rank: int | None
    iterations: int | None
    l2: float | None
    l2_exponent: float | None
    bias_l2: float | None
    implicit_l2: float | None
    cg_steps: int | None
    full_precision: bool | None
    adapt: Literal["next", "future", "none"] | None
    keep_seen: bool | None
    seed: int | None
    tune: bool | None
    patience: int | None
    drop_absent: bool | None
    checkpoint_every: int | None
    time_limit: float | None

class PuKeywords(_Graphs, _SideWeights, _Rule, _Weights, _Training, _Matching, _Reading, _Context, total=False):
    solver: Literal["auto", "als", "cg", "cd", "sgd"] | None
    rank: int | None
    iterations: int | None
    l2: float | None
    l2_exponent: float | None
    alpha: float | None
    item_power: float | None
    confidence: Literal["auto", "binary", "linear", "log"] | None
    confidence_base: float | None
    confidence_scale: float | None
    count_unit: float | None
    sampled_zeros: float | None
    rate: float | None
    cg_steps: int | None
    full_precision: bool | None
    adapt: Literal["next", "future", "none"] | None
    keep_seen: bool | None
    seed: int | None
    tune: bool | None
    patience: int | None
    drop_absent: bool | None
    checkpoint_every: int | None
    time_limit: float | None
    graph_penalty: Literal["individual", "average"] | None
    graph_strength: float | None
    graph_cg_steps: int | None

class FmKeywords(_Sides, _UserFeatures, _ItemFeatures, _Weights, _Training, _Matching, _Reading, _Context, total=False):
    task: Literal["auto", "regression", "classification"] | None
    form: Literal["standard", "diagonal", "fields", "polynomial"] | None
    rank: int | None
    field_starts: float | Iterable[float] | None
    bias: bool | None
    linear: bool | None
    clip: bool | None
    solver: Literal["auto", "als", "sgd", "mcmc"] | None
    iterations: int | None
    l2: float | None
    linear_l2: float | None
    rate: float | None
    burn_in: int | None
    max_samples: int | None
    identity: bool | None
    keep_seen: bool | None
    seed: int | None
    tune: bool | None
    patience: int | None
    drop_absent: bool | None
    checkpoint_every: int | None
    time_limit: float | None

class ImcKeywords(_Sides, _UserFeatures, _ItemFeatures, _Weights, _Training, _Matching, _Reading, _Context, total=False):
    solver: Literal["auto", "cg", "sgd"] | None
    rank: int | None
    iterations: int | None
    l2: float | None
    biases: bool | None
    bias_l2: float | None
    positive_only: bool | None
    alpha: float | None
    confidence: Literal["auto", "binary", "linear", "log"] | None
    cg_steps: int | None
    cg_tolerance: float | None
    rate: float | None
    batches: int | None
    keep_seen: bool | None
    seed: int | None
    tune: bool | None
    patience: int | None
    drop_absent: bool | None
    checkpoint_every: int | None
    time_limit: float | None
    user_identity: bool | None
    user_identity_l2: float | None
    user_map: Literal["none", "fourier", "nystroem"] | None
    user_map_size: int | None
    user_gamma: float | None
    item_identity: bool | None
    item_identity_l2: float | None
    item_map: Literal["none", "fourier", "nystroem"] | None
    item_map_size: int | None
    item_gamma: float | None

class PuLinearKeywords(_Weights, _Reading, _Context, total=False):
    method: Literal["auto", "biased", "bagging"] | None
    loss: Literal["logistic", "squared-hinge"] | None
    alpha: float | None
    l2: float | None
    bags: int | None
    bag_size: int | None
    iterations: int | None
    tolerance: float | None
    seed: int | None
    tune: bool | None

class WeighKeywords(_Weigh, _Bases, _Rule, _Reading, _Context, total=False):
    ...

class EstimateKeywords(_Weigh, _Bases, _Rule, _Reading, _Context, total=False):
    outcomes: str | Iterable[str | int | None] | None
    by: str | int | None
    confidence: float | None
    cluster: str | int | None
    strata: str | int | None
    fpc: str | int | None
    target_kind: Literal["auto", "sample", "population"] | None
    treatment: str | int | None
    treated: str | int | None
    effect: Literal["att", "ate"] | None
    replicates: Literal["jackknife", "bootstrap"] | None
    replicate_count: int | None
    replicate_weights: bool | None

class ValidateKeywords(_Bases, _Reading, _Context, _Graphs, total=False):
    label: str | int | None
    features: str | Iterable[str | int | None] | None
    l2: float | None
    count: int | None
    strengths: float | Iterable[float] | None
    powers: float | Iterable[float] | None
    repeats: int | None
    folds: int | None
    ignore_target_labels: bool | None
    seed: int | None
    method: Literal["auto", "soft", "hard", "slack", "ks", "probabilistic", "rake", "recency", "kde", "logistic", "kmm", "kliep", "lsif", "ulsif", "rulsif", "discrepancy", "chosen", "rule"] | None
    means: bool | None
    columns: str | Iterable[str | int | None] | None
    coordinates: str | Iterable[str | int | None] | None
    base_column: str | int | None
    target_column: str | int | None
    categorical: str | Iterable[str | int | None] | None
    leave_out: str | Iterable[str | int | None] | None
    bins: int | None
    binning: Literal["quantile", "uniform"] | None
    time_unit: int | None
    lambda_: float | Iterable[float] | None
    distance: Literal["quadratic", "entropy"] | None
    match_tolerance: float | None
    match_max_passes: int | None
    limit: float | Iterable[float] | None
    significance: float | None
    min_ratio: float | None
    max_ratio: float | None
    keep_total: bool | None
    drop_unreachable: bool | None
    pool_rare: bool | None
    match_solver: Literal["auto", "lbfgs", "newton", "gauss-seidel", "fista"] | None
    sigma: float | None
    target_sigma: float | None
    plain_kernel: bool | None
    beta: float | None
    centers: int | None
    ridge: float | None
    epsilon: float | None
    standardize: bool | None
    max_levels: int | None
    half_life: float | None
    max_weight: float | None
    min_weight: float | None
    solver: Literal["auto", "als", "cg", "cd", "sgd"] | None
    rank: int | None
    iterations: int | None
    l2_exponent: float | None
    bias_l2: float | None
    rate: float | None
    cg_steps: int | None
    full_precision: bool | None
    keep_seen: bool | None
    tune: bool | None
    graph_penalty: Literal["individual", "average"] | None
    graph_strength: float | None
    graph_cg_steps: int | None
    implicit_l2: float | None
    alpha: float | None
    item_power: float | None
    confidence: Literal["auto", "binary", "linear", "log"] | None
    confidence_base: float | None
    confidence_scale: float | None
    count_unit: float | None
    sampled_zeros: float | None

class EvaluateKeywords(_Weights, _Reading, _Context, total=False):
    count: int | None
    min_value: float | None
    include_seen: bool | None
    allow: Any
    deny: Any
    deny_pairs: Any

class UpdateKeywords(_Weights, _Graphs, _Sides, _UserFeatures, _ItemFeatures, _Reading, _Context, total=False):
    iterations: int | None

class FoldInKeywords(_Weights, _Reading, _Context, total=False):
    keep_past: bool | None

class WithFeaturesKeywords(_Features, _Reading, _Context, total=False):
    ...

class EmbedKeywords(_Context, total=False):
    method: Literal["skipgram", "counts", "softmax", "pmi"] | None
    size: int | None
    iterations: int | None
    window: int | None
    sample: float | None
    negative: int | None
    noise: Literal["uniform", "unigram", "smoothed"] | None
    rate: float | None
    tied: bool | None
    concurrency: int | None
    draws: int | None
    l2: float | None
    alpha: float | None
    seed: int | None
    min_count: int | None
    resident_bytes: int | None

class SplitKeywords(_Reading, total=False):
    latest: int | None
    fraction: float | None
    per_user: bool | None
    seed: int | None

class GraphKeywords(_Features, _Reading, _Context, total=False):
    neighbors: int | None
    threshold: float | None
    similarity: Literal["gaussian", "cosine"] | None
    gamma: float | None
    symmetry: Literal["either", "mutual", "directed"] | None
    max_edges: int | None
    seed: int | None

class PredictKeywords(_Reading, _Context, total=False):
    ...

class ReadingKeywords(_Reading, total=False):
    ...

class ContextKeywords(_Context, total=False):
    ...
