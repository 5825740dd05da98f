// The many small opaque types of the admin calls: what is asked, and the parts of the answers.
#pragma once

#include <bit>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rdkafka/errors.h"
#include "rdkafka/partition_list.h"

namespace inlog::internal::rdkafka {

// Each handle of these types points to this base class, so one function can destroy them all.
struct AdminObject {
  explicit AdminObject(std::string_view object_name = "") : name(object_name) {}
  AdminObject(const AdminObject&) = default;
  AdminObject& operator=(const AdminObject&) = default;
  virtual ~AdminObject() = default;

  // For a code that no Reason leads to. Returns OK, because the request has its answer.
  absl::Status Refuse(Code code, std::string why) {
    failure = {code, std::move(why)};
    return absl::OkStatus();
  }
  // Both are null if nothing failed.
  const rd_kafka_error_t* error() const { return failure.failed() ? failure.handle() : nullptr; }
  const char* error_text() const {
    return failure.failed() ? rd_kafka_error_string(error()) : nullptr;
  }

  std::string name;
  Failure failure;
};

// An object with a list of partitions, which may be null.
struct PartitionsObject : AdminObject {
  using AdminObject::AdminObject;

  PartitionList partitions;
};

template <typename Object = AdminObject>
Object& ObjectOf(const void* handle) {
  return static_cast<Object&>(*static_cast<AdminObject*>(const_cast<void*>(handle)));
}

template <typename Handle>
Handle* HandleOf(const AdminObject* object) {
  return reinterpret_cast<Handle*>(const_cast<AdminObject*>(object));
}

inline void DestroyObject(const void* handle) { delete static_cast<const AdminObject*>(handle); }

template <typename Handle>
void DestroyObjects(Handle** handles, size_t count) {
  for (const Handle* handle : std::span(handles, count)) DestroyObject(handle);
}

// Owns objects, and shows them to the application as an array of handles. Copies share the objects.
class AdminObjects {
 public:
  template <typename Object, typename... Arguments>
  Object& Add(Arguments&&... arguments) {
    const auto object = std::make_shared<Object>(std::forward<Arguments>(arguments)...);
    owned_.push_back(object);
    handles_.push_back(owned_.back().get());
    return *object;
  }

  size_t size() const { return owned_.size(); }
  // Null past the end.
  template <typename Object = AdminObject>
  Object* At(size_t index) const {
    return index < size() ? static_cast<Object*>(owned_[index].get()) : nullptr;
  }
  // Null if there are none.
  template <typename Handle>
  const Handle** Handles(size_t* count) const {
    *count = size();
    return owned_.empty()
               ? nullptr
               : reinterpret_cast<const Handle**>(const_cast<const void**>(handles_.data()));
  }

 private:
  std::vector<std::shared_ptr<AdminObject>> owned_;
  std::vector<const void*> handles_;
};

// The array of a result that is always empty.
template <typename Element>
Element* NoElements(size_t* count) {
  *count = 0;
  return nullptr;
}

// A C program may pass any number as an enumeration, but C++ may not read such a value as one.
template <typename Enumeration>
int NumberOf(const Enumeration& value) {
  return std::bit_cast<int>(value);
}

// `names` are in the order of the enumeration's values.
inline const char* NameAt(int number, std::span<const char* const> names) {
  return static_cast<size_t>(number) < names.size() ? names[static_cast<size_t>(number)]
                                                    : "UNSUPPORTED";
}

inline std::optional<std::string> OptionalText(const char* text) {
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

// Fills the caller's buffer, and returns the code for a bad argument.
inline Code InvalidArgument(std::string_view why, char* errstr, size_t errstr_size) {
  CopyOut(why, errstr, errstr_size);
  return RD_KAFKA_RESP_ERR__INVALID_ARG;
}

}  // namespace inlog::internal::rdkafka
