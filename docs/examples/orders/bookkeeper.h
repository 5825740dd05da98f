#pragma once

#include <string>

#include "orders.h"

namespace shop {

// Stores each order exactly once in the table `orders` of a SQLite database, as a member of the
// group "bookkeeping". Any number may run. Returns only with an error, which is Cancelled once the
// cluster is closed; running it again goes on where the database says.
absl::Status RunBookkeeper(inlog::Cluster& cluster, const std::string& database_path);

}  // namespace shop
