#include "tare/model.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <mutex>
#include <utility>

#include "tare/imc.hpp"

#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "core/model_file.hpp"
#include "data/device_matrix.hpp"
#include "io/readers.hpp"
#include "models/fm/fm_data.hpp"
#include "models/linear/linear_model.hpp"

namespace tare {
namespace {

using detail::require;

std::string_view side_word(ModelSide side) { return side == ModelSide::users ? "user" : "item"; }

bool takes_a_log(const Model& model) {
  if (const auto* machine = std::get_if<FmModel>(&model.held())) return machine->trained_on_log();
  return std::holds_alternative<FactorModel>(model.held()) && model.kind() != "multilabel";
}

/// Null if the model has no features of this side.
const FeatureEncoder* side_encoder(const Model& model, ModelSide side) {
  const bool users = side == ModelSide::users;
  if (const auto* machine = std::get_if<FmModel>(&model.held())) {
    const SideFeatures& kept = users ? machine->user_features() : machine->item_features();
    return kept.matrix.columns > 0 ? &kept.encoder : nullptr;
  }
  const auto* factors = std::get_if<FactorModel>(&model.held());
  if (factors == nullptr) return nullptr;
  const FeatureProjection* projection =
      users ? user_projection(*factors) : item_projection(*factors);
  return projection == nullptr ? nullptr : &projection->encoder;
}

// Whether `options` ask for what `encoder` does, as those of a job that runs every day do.
bool agrees_with(const FeatureOptions& options, const FeatureEncoder& encoder) {
  const auto& columns = encoder.columns;
  const auto used = [&](const std::string& name) {
    return std::ranges::count(columns, name, &EncodedColumn::name) > 0;
  };
  const auto agrees = [&](const EncodedColumn& column) {
    if (column.categorical) return true;
    return std::ranges::count(options.categorical, column.name) == 0 &&
           (options.standardize || (column.mean == 0 && column.deviation == 1));
  };
  return (options.columns.empty() || options.columns.size() == columns.size()) &&
         std::ranges::all_of(options.columns, used) &&
         std::ranges::none_of(options.leave_out, used) && std::ranges::all_of(columns, agrees);
}

Predictions best_labels(Context& context, const FactorModel& trained, const FeaturesView& rows) {
  constexpr std::int32_t kLargestExactFloat = 1 << 24;
  auto [model, warnings] = apply_features(context, trained, {.users = rows});
  std::vector<float> labels;
  const auto examples = detail::count_up<std::int32_t>(model.user_ids().size());
  const RecommendOptions best{.count = 1, .include_seen = true};
  for (const std::int32_t item : recommend_many(context, model, examples, best).items.to_vector()) {
    const std::string_view id = model.item_ids().name(item);
    std::int32_t label = -1;
    std::from_chars(id.data(), id.data() + id.size(), label);
    require(label >= 0 && label <= kLargestExactFloat,
            "the label {} is too large for a prediction; have it recommended instead", id);
    labels.push_back(static_cast<float>(label));
  }
  return {.values = Array(std::move(labels)), .warnings = std::move(warnings)};
}

/// A checked copy of the features, with those that `names` has first, and in that order.
SparseView ordered_copy(Context& context, const ModelInput& rows, const Ids& names) {
  LibsvmRows copy{.column_names = rows.column_names};
  SparseMatrix& matrix = copy.features;
  if (const auto& dense = rows.features.dense) {
    const detail::DeviceDense checked(detail::queue_of(context), *dense);
    matrix.column_count = dense->columns;
    for (std::int32_t column = 0; const float value : dense->values.to_vector()) {
      if (value != 0) {
        matrix.columns.push_back(column);
        matrix.values.push_back(value);
      }
      column = (column + 1) % dense->columns;
      if (column == 0) matrix.offsets.push_back(std::ssize(matrix.columns));
    }
  } else if (const auto& sparse = rows.features.sparse) {
    const detail::DeviceSparse checked(detail::queue_of(context), *sparse);
    matrix = {sparse->offsets.to_vector(), sparse->columns.to_vector(), sparse->values.to_vector(),
              sparse->column_count};
  }
  const std::int32_t named = rows.column_names.size();
  require(named == 0 || matrix.column_count <= named, "{} has {} columns, but only {} have names",
          rows.name, matrix.column_count, named);
  matrix.column_count = std::max(matrix.column_count, named);
  copy.order_columns(names, rows.name);
  return std::move(matrix);
}

}  // namespace

ModelInput::ModelInput(MultilabelRows&& rows)
    : examples(std::make_shared<const MultilabelRows>(std::move(rows))) {
  features = examples->features;
}

std::int64_t ModelInput::size() const {
  if (log) return log->size();
  if (features.dense) return features.dense->rows;
  return features.sparse ? features.sparse->rows() : 0;
}

struct Model::State {
  explicit State(Held model) : held(std::move(model)) {}

  Held held;
  std::mutex lock;
  std::optional<FactorModel> machine_factors;
};

Model::Model(const FactorModel& model) : state_(std::make_shared<State>(model)) {}
Model::Model(const FmModel& model) : state_(std::make_shared<State>(model)) {}
Model::Model(const LinearModel& model) : state_(std::make_shared<State>(model)) {}

const Model::Held& Model::held() const { return state_->held; }

std::string_view Model::kind() const {
  if (const auto* model = std::get_if<FactorModel>(&held())) return model->kind();
  return std::holds_alternative<FmModel>(held()) ? "fm" : "pu-linear";
}

FactorModel Model::factors(Context& context) const {
  if (const auto* model = std::get_if<FactorModel>(&held())) return *model;
  const auto* machine = std::get_if<FmModel>(&held());
  require(machine != nullptr, "a model of kind '{}' has no users and items to rank", kind());
  const std::scoped_lock lock(state_->lock);
  std::optional<FactorModel>& kept = state_->machine_factors;
  if (!kept) kept = machine->as_factor_model(context);
  return *kept;
}

Model Model::on_device(Context& context) const {
  if (const auto* model = std::get_if<FactorModel>(&held())) return model->on_device(context);
  const auto* machine = std::get_if<FmModel>(&held());
  if (machine == nullptr) return *this;
  Model moved = machine->on_device(context);
  if (machine->trained_on_log() && machine->form() != FmForm::polynomial) {
    moved.state_->machine_factors = factors(context).on_device(context);
  }
  return moved;
}

void Model::save(const std::filesystem::path& path) const {
  std::visit([&](const auto& model) { model.save(path); }, held());
}

void Model::save(Context& context, const std::filesystem::path& path) const {
  if (const auto* model = std::get_if<FactorModel>(&held())) return model->save(context, path);
  together(context, [&] {
    if (context.process_index() == 0) save(path);
  });
}

std::vector<std::byte> Model::bytes() const {
  return std::visit([](const auto& model) { return model.bytes(); }, held());
}

const std::string& Model::note() const {
  return *std::visit([](const auto& model) { return &model.data().note; }, held());
}

Model Model::with_note(std::string note) const {
  return std::visit(
      [&]<class Kind>(const Kind& model) -> Model {
        auto data = model.data();
        data.note = std::move(note);
        return Kind(std::move(data));
      },
      held());
}

Ids Model::column_names() const {
  if (const auto* machine = std::get_if<FmModel>(&held())) return machine->column_names();
  const auto* linear = std::get_if<LinearModel>(&held());
  return linear != nullptr ? linear->column_names() : Ids();
}

ModelInput Model::read(const DataFile& file) const {
  ModelInput rows = takes_a_log(*this)       ? ModelInput(file.ratings())
                    : kind() == "multilabel" ? ModelInput(file.multilabel())
                                             : ModelInput(file.libsvm(column_names()));
  rows.name = file.name();
  return rows;
}

bool Model::takes_features(ModelSide side) const { return side_encoder(*this, side) != nullptr; }

const FeatureEncoder* Model::encoder_for(ModelSide side, const SideFeatureOptions& options) const {
  const FeatureEncoder* own = side_encoder(*this, side);
  if (own == nullptr || own->columns.empty() || !options.value_separator.empty()) return nullptr;
  return agrees_with(options.features, *own) ? own : nullptr;
}

SideFeatures Model::read_features(ModelSide side, const std::filesystem::path& path,
                                  const std::string& id_column, const ReadOptions& options) const {
  require(takes_features(side), "{}: the model was trained without {} features", path.string(),
          side_word(side));
  const bool examples = kind() == "multilabel";
  return read_side_features(path, {.id_column = examples ? "" : id_column}, options,
                            side_encoder(*this, side));
}

ModelWithFeatures Model::with_features(Context& context, ModelSide side,
                                       const SideFeatures& features) const {
  require(takes_features(side), "the model was trained without {} features", side_word(side));
  const bool users = side == ModelSide::users;
  if (const auto* machine = std::get_if<FmModel>(&held())) {
    return {users ? machine->with_user_features(features) : machine->with_item_features(features)};
  }
  ImcFeatures sides;
  (users ? sides.users : sides.items) = features;
  // Numbered examples replace the users, and so have seen nothing.
  if (users && kind() == "multilabel" && features.ids == Ids::numbered(features.ids.size())) {
    sides.users.ids = nullptr;
  }
  auto [model, warnings] = apply_features(context, factors(context), sides);
  return {model, std::move(warnings)};
}

Predictions Model::predict(Context& context, const ModelInput& rows) const {
  require(rows.log.has_value() == takes_a_log(*this), "the model takes {}, but {} holds {}",
          rows.log ? "rows of features" : "a log", rows.name, rows.log ? "a log" : "features");
  const auto* machine = std::get_if<FmModel>(&held());
  if (rows.log) {
    return machine != nullptr ? machine->predict(context, *rows.log)
                              : factors(context).predict(context, *rows.log);
  }
  if (const auto* model = std::get_if<FactorModel>(&held())) {
    require(model->user_ids().empty(),
            "multi-label rows hold their own features; drop `user_features`");
    return best_labels(context, *model, rows.features);
  }
  const auto* linear = std::get_if<LinearModel>(&held());
  const Ids& names = linear != nullptr ? linear->column_names() : machine->column_names();
  const bool in_order =
      rows.column_names.empty() ||
      names.indices_in(rows.column_names) == detail::count_up<std::int32_t>(names.size());
  if (in_order && linear != nullptr && rows.features.dense) {
    return linear->predict(context, *rows.features.dense);
  }
  const SparseView sparse =
      in_order && rows.features.sparse ? *rows.features.sparse : ordered_copy(context, rows, names);
  return linear != nullptr ? linear->predict(context, sparse) : machine->predict(context, sparse);
}

Ranking Model::recommend(Context& context, std::string_view user,
                         const RecommendOptions& options) const {
  return tare::recommend(context, factors(context), user, options);
}

Ranking Model::recommend(Context& context, const UserHistory& history,
                         const RecommendOptions& options) const {
  return tare::recommend(context, factors(context), history, options);
}

Ranking Model::similar(Context& context, std::string_view id, const SimilarOptions& options,
                       ModelSide side) const {
  const auto find = side == ModelSide::users ? similar_users : similar_items;
  return find(context, factors(context), id, options);
}

Model load_model(const ModelSource& source) {
  const std::string kind = model_kind(source);
  if (kind == "fm") return FmModel::load(source);
  if (kind == "pu-linear") return LinearModel::load(source);
  require(kind != "matching" && kind != "ratio" && kind != "checkpoint",
          "{} is of the kind '{}', which makes no predictions",
          source.path().empty() ? "the model in memory" : source.path().string(), kind);
  return FactorModel::load(source);
}

Model load_model(Context& context, const ModelSource& source) {
  const std::string kind = model_kind(source);
  return kind == "mf" || kind == "pu" ? FactorModel::load(context, source) : load_model(source);
}

bool is_model_file(const ModelSource& source) {
  const auto magic = std::as_bytes(std::span(detail::kModelMagic));
  if (const auto bytes = source.bytes()) {
    return std::ranges::mismatch(magic, *bytes).in1 == magic.end();
  }
  std::string start(magic.size(), '\0');
  std::ifstream(source.path(), std::ios::binary).read(start.data(), std::ssize(start));
  return start == detail::kModelMagic;
}

std::variant<Model, WordVectors> load_model_or_words(const std::filesystem::path& path,
                                                     const ReadOptions& options) {
  if (path.extension() == ".tare") return load_model(path);
  const detail::FileText file(path, options, /*looks_first=*/true);
  if (file.view().starts_with(detail::kModelMagic)) {
    return load_model(std::as_bytes(std::span(file.view())));
  }
  detail::require_unpacked(file.name(), file.view());
  return detail::parse_word_vectors(file);
}

}  // namespace tare
