#include "weighting/ratios/cyclic_rows.hpp"

#include <algorithm>

#include "points/points.hpp"
#include "points/rows.hpp"

namespace tare::detail {
namespace {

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

CyclicRows::CyclicRows(const Team& team, Index own_rows, const std::vector<Index>& places)
    : team_(team), all_rows_(team.sum(own_rows)) {
  if (team.alone()) return;
  const Index processes = team.count();
  distributor_.emplace(team, own_rows, [&](Index row, std::span<std::int32_t> owners) {
    for (std::int32_t& owner : owners) owner = static_cast<std::int32_t>(places[row++] % processes);
  });
  arrivals_ = distributor_->send(places);
  for (Index& place : arrivals_) place /= processes;
}

template <class T>
std::vector<T> CyclicRows::distribute(const std::vector<T>& own, Index width) const {
  if (!distributor_) return own;
  return rows_to(distributor_->send(own, 0, width), arrivals_, width);
}

Buffer<double> CyclicRows::take_back(Queue& queue, Buffer<double> values) const {
  if (!distributor_) return values;
  const std::vector<double> held = download(queue, values);
  std::vector<double> answers(held.size());
  for (std::size_t i = 0; i < held.size(); ++i) answers[i] = held[arrivals_[i]];
  return upload(queue, distributor_->reply(answers));
}

template <class T>
std::vector<T> CyclicRows::collect(Queue& queue, MatrixSpan<const T> rows, Index count,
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

Buffer<double> CyclicRows::held_part(Queue& queue, Buffer<double> values) const {
  if (!distributor_) return values;
  const std::vector<double> all = download(queue, values);
  std::vector<double> part(held_before(all_rows_));
  for (Index i = 0; i < std::ssize(part); ++i) part[i] = all[i * team_.count() + team_.index()];
  return upload(queue, part);
}

template std::vector<float> CyclicRows::distribute(const std::vector<float>&, Index) const;
template std::vector<double> CyclicRows::distribute(const std::vector<double>&, Index) const;
template std::vector<float> CyclicRows::collect(Queue&, MatrixSpan<const float>, Index,
                                                Index) const;
template std::vector<double> CyclicRows::collect(Queue&, MatrixSpan<const double>, Index,
                                                 Index) const;

}  // namespace tare::detail
