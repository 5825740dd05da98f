// Decides what happens when the application destroys one of inlog's objects.
#pragma once

#include <memory>
#include <new>
#include <utility>

#include "base/call_frame.h"
#include "base/process.h"

namespace inlog::internal {

// Links the objects that are never freed, so that a leak checker does not report them.
struct KeptObject {
  void Keep();

  KeptObject* next = nullptr;
};

// Adds a class-specific operator delete to `Object`, which has a virtual destructor. That operator
// runs instead of the destructor, so it can leave the object and all of its members untouched:
//
// | When the object is deleted | What happens                                   |
// |----------------------------|------------------------------------------------|
// | In a child, after a fork   | Nothing                                        |
// | At ExitStage::kAbandoning  | Nothing                                        |
// | While it is in use         | The process stops, unless it is exiting anyway |
// | Otherwise                  | It is destroyed                                |
//
// If the object has a method TryClose(), that runs first. The object is then left in memory if
// TryClose() returns false, or if the process is exiting, since other threads may still use it.
//
// An object is in use if the deleting thread has a CallFrame for it, or if its optional method
// IsInUse() says so. Object::kDestroyedInUse is the message with which the process then stops.
template <typename Object>
class Handle final : public Object {
 public:
  template <typename... Arguments>
  explicit Handle(Arguments&&... arguments) : Object(std::forward<Arguments>(arguments)...) {}

  static void operator delete(Handle* handle, std::destroying_delete_t /*tag*/) {
    const ExitStage stage = CurrentExitStage();
    if (handle->creator_.is_parent() || stage == ExitStage::kAbandoning)
      return handle->kept_.Keep();
    bool in_use = CallFrame::Includes(static_cast<Object*>(handle));
    if constexpr (requires { handle->IsInUse(); }) in_use = in_use || handle->IsInUse();
    if (in_use && stage == ExitStage::kRunning) StopProcess(Object::kDestroyedInUse);
    if (in_use) return handle->kept_.Keep();
    if constexpr (requires { handle->TryClose(); }) {
      if (!handle->TryClose() || stage == ExitStage::kExiting) return handle->kept_.Keep();
    }
    handle->~Handle();
    ::operator delete(handle);
  }
  // These two are a pair. The second frees the memory if the constructor throws.
  static void* operator new(size_t size) { return ::operator new(size); }
  static void operator delete(void* memory) { ::operator delete(memory); }

 private:
  const CreatingProcess creator_;
  KeptObject kept_;
};

template <typename Object, typename... Arguments>
std::unique_ptr<Object> MakeHandle(Arguments&&... arguments) {
  static_assert(alignof(Object) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
  return std::make_unique<Handle<Object>>(std::forward<Arguments>(arguments)...);
}

}  // namespace inlog::internal
