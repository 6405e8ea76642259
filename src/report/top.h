#pragma once

#include <cstddef>
#include <functional>
#include <map>

namespace uctool::report {

/// The items with the highest scores among any number, highest first and then in the order they came.
template <class Item>
class Top {
 public:
  explicit Top(size_t limit) : limit_(limit) {}

  /// Calls `make()` only for an item that is kept for now.
  template <class Make>
  void offer(double score, Make make) {
    ++offered_;
    if (items_.size() == limit_) {
      if (score <= items_.rbegin()->first) return;
      items_.erase(std::prev(items_.end()));
    }
    items_.emplace(score, make());
  }

  const auto& items() const { return items_; }
  size_t left_out() const { return offered_ - items_.size(); }

 private:
  size_t limit_;
  size_t offered_ = 0;
  std::multimap<double, Item, std::greater<>> items_;
};

}  // namespace uctool::report
