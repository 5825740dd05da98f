#include "format/wire.h"
#include "inlog/record.h"

namespace inlog {

HeadersView::Iterator& HeadersView::Iterator::operator++() {
  if (--left_ == 0) return *this;
  internal::WireReader in(rest_);
  header_.key = in.Text();
  header_.value = in.Bytes();
  rest_ = in.rest();
  return *this;
}

HeadersView::Iterator HeadersView::begin() const {
  Iterator before_first;
  before_first.rest_ = {data_, size_bytes_};
  before_first.left_ = size_t{count_} + 1;
  return ++before_first;
}

std::optional<Header> HeadersView::Find(std::string_view key) const {
  std::optional<Header> last;
  for (const Header& header : *this) {
    if (header.key == key) last = header;
  }
  return last;
}

}  // namespace inlog
