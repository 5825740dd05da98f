// Engine::Open and Engine::OpenOrAttach, on an Env that the caller chooses.
#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "env/env.h"
#include "inlog/engine.h"

namespace inlog::internal {

// Calls `lock` until the directory is no longer locked, as EngineOptions::lock_timeout describes.
absl::Status WaitForDirectory(const Env& env, const EngineOptions& options,
                              absl::FunctionRef<absl::Status()> lock);

absl::StatusOr<std::unique_ptr<Engine>> OpenWhenFree(const EngineOptions& options,
                                                     const EnvFactory& make_env);
absl::StatusOr<std::unique_ptr<Engine>> OpenOrAttach(EngineOptions options,
                                                     const AttachOptions& attach,
                                                     const EnvFactory& make_env);

}  // namespace inlog::internal
