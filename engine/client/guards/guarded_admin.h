#pragma once

#include <memory>

#include "client/guards/call_guard.h"
#include "inlog/admin.h"

namespace inlog::internal {

// An Admin that passes each call to `admin`, through `guard`.
std::unique_ptr<Admin> GuardAdmin(std::unique_ptr<Admin> admin, CallGuard guard);

}  // namespace inlog::internal
