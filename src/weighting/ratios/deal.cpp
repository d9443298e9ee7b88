#include "weighting/ratios/deal.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "gaussian/rows.hpp"
#include "points/points.hpp"

namespace tare::detail {
namespace {

// Row i of the result is row list[i].
template <class T>
std::vector<T> rows_from(const std::vector<T>& rows, const std::vector<Index>& list,
                         Index width = 1) {
  std::vector<T> result(list.size() * width);
  for (Index i = 0; i < std::ssize(list); ++i) {
    std::copy_n(&rows[list[i] * width], width, &result[i * width]);
  }
  return result;
}

// Row list[i] of the result is row i.
template <class T>
std::vector<T> rows_to(const std::vector<T>& rows, const std::vector<Index>& list,
                       Index width = 1) {
  std::vector<T> result(rows.size());
  for (Index i = 0; i < std::ssize(list); ++i) {
    std::copy_n(&rows[i * width], width, &result[list[i] * width]);
  }
  return result;
}

}  // namespace

Deal::Deal(const Team& team, Index own_rows, const std::vector<Index>& places)
    : team_(team), all_rows_(team.sum(own_rows)) {
  if (team.alone()) return;
  const Index processes = team.count();
  std::vector<Index> counts(processes);
  for (const Index place : places) ++counts[place % processes];
  std::vector<Index> next(processes);
  std::exclusive_scan(counts.begin(), counts.end(), next.begin(), Index{0});
  departures_.resize(own_rows);
  for (Index row = 0; row < own_rows; ++row) departures_[next[places[row] % processes]++] = row;
  handover_.emplace(team, std::move(counts));
  arrivals_ = handover_->send(rows_from(places, departures_));
  for (Index& place : arrivals_) place /= processes;
}

template <class T>
std::vector<T> Deal::deal_out(const std::vector<T>& own, Index width) const {
  if (!handover_) return own;
  return rows_to(handover_->send(rows_from(own, departures_, width), width), arrivals_, width);
}

Buffer<double> Deal::take_back(Queue& queue, Buffer<double> values) const {
  if (!handover_) return values;
  const std::vector<double> answers = rows_from(download(queue, values), arrivals_);
  return upload(queue, rows_to(handover_->reply(answers), departures_));
}

template <class T>
std::vector<T> Deal::collect(Queue& queue, MatrixSpan<const T> rows, Index count,
                             Index among) const {
  std::vector<Index> numbers;  // Of the wanted rows that this process holds.
  std::vector<kernels::Position> list;
  for (Index number = 0; number < count; ++number) {
    const Index place = kernels::spaced_row(number, count, among);
    if (place % team_.count() != team_.index()) continue;
    numbers.push_back(number);
    list.push_back(static_cast<kernels::Position>(held_before(place)));
  }
  const Buffer<T> picked(queue, std::ssize(list) * rows.columns);
  for_each(queue, picked.size(), kernels::PickRows<T>{rows, upload(queue, list), picked});
  const std::vector<T> all = team_.gather(download(queue, picked));
  return rows_to(all, team_.gather(numbers), rows.columns);
}

Buffer<double> Deal::held_part(Queue& queue, Buffer<double> values) const {
  if (!handover_) return values;
  const std::vector<double> all = download(queue, values);
  std::vector<double> part(held_before(all_rows_));
  for (Index i = 0; i < std::ssize(part); ++i) part[i] = all[i * team_.count() + team_.index()];
  return upload(queue, part);
}

template std::vector<float> Deal::deal_out(const std::vector<float>&, Index) const;
template std::vector<double> Deal::deal_out(const std::vector<double>&, Index) const;
template std::vector<float> Deal::collect(Queue&, MatrixSpan<const float>, Index, Index) const;
template std::vector<double> Deal::collect(Queue&, MatrixSpan<const double>, Index, Index) const;

}  // namespace tare::detail
