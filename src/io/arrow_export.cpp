#include "io/arrow_export.hpp"

#include <bit>
#include <cerrno>
#include <memory>

#include "tare/arrow.hpp"

#include "data/shares.hpp"
#include "io/log_columns.hpp"

namespace tare {
namespace detail {
namespace {

// A consumer may move a child out and release it alone, so each struct shares what it points to.
template <class Struct>
void give_share(Struct& exported, std::shared_ptr<void> owner) {
  exported.private_data = new std::shared_ptr<void>(std::move(owner));
  exported.release = [](Struct* self) {
    for (Struct* child : std::span(self->children, self->n_children)) {
      if (child->release != nullptr) child->release(child);
    }
    self->release = nullptr;
    delete static_cast<std::shared_ptr<void>*>(self->private_data);
  };
}

// A struct and its children, which point into `content`.
template <class Struct, class Content>
struct Family {
  Content content;
  std::vector<Struct> children;
  std::vector<Struct*> pointers;
};

template <class Struct, class Content>
void export_family(const std::shared_ptr<Family<Struct, Content>>& family, Struct& parent) {
  for (Struct& child : family->children) family->pointers.push_back(&child);
  for (Struct& child : family->children) give_share(child, family);
  parent.n_children = std::ssize(family->pointers);
  parent.children = family->pointers.data();
  give_share(parent, family);
}

template <class Integer>
bool spells(std::string_view id) {
  const bool padded = (id.starts_with('0') && id.size() > 1) || id.starts_with("-0");
  return !padded && parse_integer<Integer>(id).has_value();
}

template <class Data>
void export_rows(Data data, const std::vector<std::string>& integer_columns,
                 ArrowArrayStream* out) {
  struct State {
    std::vector<OutputColumn> columns;
    Data data;
    Index next = 0;
    std::string error;

    int guarded(const std::function<void()>& step) {
      try {
        step();
        return 0;
      } catch (const std::bad_alloc&) {
        return ENOMEM;
      } catch (const std::exception& failure) {
        error = failure.what();
        return EINVAL;
      }
    }
  };
  const auto is_listed = [&](const std::string& name) {
    return std::ranges::count(integer_columns, name) > 0;
  };
  out->private_data = new State{columns_of(Team(), data, is_listed), std::move(data)};
  out->get_schema = [](ArrowArrayStream* self, ArrowSchema* schema) {
    State& state = *static_cast<State*>(self->private_data);
    return state.guarded([&] { export_schema(state.columns, schema); });
  };
  out->get_next = [](ArrowArrayStream* self, ArrowArray* array) {
    State& state = *static_cast<State*>(self->private_data);
    *array = {};
    return state.guarded([&] {
      ArrowBatch batch(state.columns);
      while (state.next < size_of(state.data) && !batch.is_full())
        add_cells(state.data, state.next++, batch);
      if (batch.rows() > 0) batch.take(array);
    });
  };
  out->get_last_error = [](ArrowArrayStream* self) {
    return static_cast<State*>(self->private_data)->error.c_str();
  };
  out->release = [](ArrowArrayStream* self) {
    delete static_cast<State*>(self->private_data);
    self->release = nullptr;
  };
}

// Microseconds, which Spark needs, unless a time is finer.
OutputType type_of_times(const Team& team, std::span<const std::int32_t> nanoseconds) {
  const bool finer =
      std::ranges::any_of(nanoseconds, [](std::int32_t part) { return part % 1000 != 0; });
  return team.any(finer) ? OutputType::nanoseconds : OutputType::microseconds;
}

}  // namespace

bool spells_int64(std::string_view text) { return spells<std::int64_t>(text); }

OutputType type_of_ids(const Team& team, const Ids& ids, bool as_integers,
                       std::span<const std::string> others) {
  const auto all = [&](bool (*test)(std::string_view)) {
    std::int32_t at = 0;
    while (at < ids.size() && test(ids.name(at))) ++at;
    return !team.any(at < ids.size() || !std::ranges::all_of(others, test));
  };
  if (as_integers && all(spells<std::int64_t>)) return OutputType::i64;
  if (as_integers && all(spells<std::uint64_t>)) return OutputType::u64;
  return all(is_utf8) ? OutputType::text : OutputType::bytes;
}

OutputColumn output_column(const Team& team, const Column& column, bool as_integers) {
  if (column.type == ColumnType::number) return {column.name, OutputType::f64};
  return {column.name, type_of_ids(team, column.levels, as_integers)};
}

std::vector<OutputColumn> columns_of(const Team& team, const Table& table,
                                     const ColumnTest& as_integers) {
  require_same_columns(team, table);
  std::vector<OutputColumn> columns;
  for (const Column& column : table.columns) {
    require(column.size() == table.rows(), "column '{}' has {} rows, and the first column has {}",
            column.name, column.size(), table.rows());
    columns.push_back(output_column(team, column, as_integers(column.name)));
  }
  return columns;
}

std::vector<OutputColumn> columns_of(const Team& team, const RatingLog& log,
                                     const ColumnTest& as_integers) {
  std::vector<OutputColumn> columns;
  const std::array sizes = {log.users.size(), log.items.size(), log.values.size(),
                            log.times.size()};
  for (const Role role : kRoles) {
    if (role >= value_role && !team.any(sizes[role] > 0)) continue;
    OutputColumn& column = columns.emplace_back(OutputColumn{std::string(kRoleNames[role])});
    require(sizes[role] == log.users.size(), "the log has {} {}s for {} rows", sizes[role],
            column.name, log.size());
    if (role == time_role) column.type = type_of_times(team, log.nanoseconds);
    if (role >= value_role) continue;
    column.type = type_of_ids(team, role == user_role ? log.user_ids : log.item_ids,
                              as_integers(column.name));
  }
  return columns;
}

void export_schema(const std::vector<OutputColumn>& columns, ArrowSchema* out) {
  static constexpr std::array kFormats = {"f", "g", "l", "L", "tsu:UTC", "tsn:UTC", "U", "Z"};
  const auto family = std::make_shared<Family<ArrowSchema, std::vector<OutputColumn>>>();
  for (const OutputColumn& column : family->content = columns) {
    family->children.push_back({.format = kFormats[static_cast<int>(column.type)],
                                .name = column.name.c_str(),
                                .flags = ARROW_FLAG_NULLABLE});
  }
  *out = {.format = "+s", .name = ""};
  export_family(family, *out);
}

ArrowBatch::ArrowBatch(const std::vector<OutputColumn>& columns) {
  for (const OutputColumn& column : columns) columns_.push_back({column.type});
}

void ArrowBatch::finish_cell(bool valid) {
  Buffers& column = columns_[next_];
  if (rows_ % 8 == 0) column.valid.push_back(0);
  column.valid.back() |= (valid ? 1 : 0) << rows_ % 8;
  column.nulls += valid ? 0 : 1;
  if (++next_ < columns_.size()) return;
  next_ = 0;
  ++rows_;
}

void ArrowBatch::add_text(std::string_view cell) {
  if (cell.empty()) return add_missing();
  Buffers& column = columns_[next_];
  column.words.push_back(
      column.type == OutputType::i64   ? parse_integer<std::int64_t>(cell).value_or(0)
      : column.type == OutputType::u64 ? parse_integer<std::uint64_t>(cell).value_or(0)
                                       : column.text.append(cell).size());
  finish_cell(true);
}

void ArrowBatch::add_number(double number) {
  if (std::isnan(number)) return add_missing();
  Buffers& column = columns_[next_];
  if (column.type == OutputType::f32) {
    column.floats.push_back(static_cast<float>(number));
  } else {
    column.words.push_back(column.type == OutputType::f64 ? std::bit_cast<std::uint64_t>(number)
                                                          : static_cast<std::int64_t>(number));
  }
  finish_cell(true);
}

void ArrowBatch::add_time(std::int64_t seconds, std::int32_t nanoseconds) {
  Buffers& column = columns_[next_];
  const bool fine = column.type == OutputType::nanoseconds;
  const std::int64_t per_second = fine ? 1'000'000'000 : 1'000'000;
  const std::int64_t limit = std::numeric_limits<std::int64_t>::max() / per_second;
  require(seconds > -limit && seconds < limit, "the Unix time {} does not fit an Arrow timestamp",
          seconds);
  column.words.push_back(seconds * per_second + (fine ? nanoseconds : nanoseconds / 1000));
  finish_cell(true);
}

void ArrowBatch::add_missing() {
  Buffers& column = columns_[next_];
  column.type == OutputType::f32 ? column.floats.push_back(0)
                                 : column.words.push_back(column.text.size());
  finish_cell(false);
}

bool ArrowBatch::is_full() const {
  constexpr Index kMostRows = 1 << 20;
  constexpr Index kMostCells = 1 << 24;
  return next_ == 0 && (rows_ >= kMostRows || rows_ * std::ssize(columns_) >= kMostCells);
}

void ArrowBatch::take(ArrowArray* out) {
  struct Content {
    std::vector<Buffers> columns;
    std::vector<std::array<const void*, 3>> buffers;  // The last are the batch's own.
  };
  const auto family = std::make_shared<Family<ArrowArray, Content>>();
  auto& [columns, buffers] = family->content;
  buffers.resize(columns_.size() + 1);
  for (Buffers& column : columns_) columns.push_back(std::exchange(column, {column.type}));
  for (std::size_t at = 0; at < columns.size(); ++at) {
    Buffers& column = columns[at];
    const bool is_text = column.type >= OutputType::text;
    if (is_text) column.words.insert(column.words.begin(), 0);
    buffers[at] = {column.valid.data(), column.words.data(), column.text.data()};
    if (column.type == OutputType::f32) buffers[at][1] = column.floats.data();
    family->children.push_back({.length = rows_,
                                .null_count = column.nulls,
                                .n_buffers = is_text ? 3 : 2,
                                .buffers = buffers[at].data()});
  }
  *out = {.length = std::exchange(rows_, 0), .n_buffers = 1, .buffers = buffers.back().data()};
  export_family(family, *out);
}

}  // namespace detail

void to_arrow(Table table, ArrowArrayStream* out, const std::vector<std::string>& integer_columns) {
  detail::export_rows(std::move(table), integer_columns, out);
}

void to_arrow(RatingLog log, ArrowArrayStream* out,
              const std::vector<std::string>& integer_columns) {
  detail::export_rows(std::move(log), integer_columns, out);
}

}  // namespace tare
