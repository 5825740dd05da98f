#pragma once

#include <memory>
#include <string>

#include "env/disk.h"

namespace inlog::internal {

absl::StatusOr<std::unique_ptr<Store>> OpenRocksDbStore(const std::string& directory, bool create);

}  // namespace inlog::internal
