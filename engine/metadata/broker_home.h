// Keeps two engine directories from sharing a broker.
//
// A copy of an engine's directory still names the brokers that are outside it. So each such broker
// has the file engine.directory, with the path of its home: the engine's directory that used it
// last. Another directory may take the broker only if the home no longer uses it, as after the home
// was moved or lost. A broker inside an engine's directory needs no file: its home is its parent.
#pragma once

#include <string>

#include "metadata/directory_format.h"
#include "metadata/layout.h"

namespace inlog::internal {

// In these functions, `layout` is that of the engine in `directory`.
//
// Fails with kForeignDirectory if another engine's directory still uses broker `id`, or any broker.
absl::Status CheckBrokerHome(Disk& disk, const std::string& directory, const Layout& layout,
                             BrokerId id);
absl::Status CheckBrokerHomes(Disk& disk, const std::string& directory, const Layout& layout);

// Like ClaimBrokerDirectory, but first checks the broker's home, and then makes `directory` its
// home. On a full disk that is left to a later claim, since the engine must open to free space.
Claim ClaimBrokerFor(Disk& disk, const std::string& directory, const Layout& layout, BrokerId id,
                     Initializer initialize = std::nullopt);

}  // namespace inlog::internal
