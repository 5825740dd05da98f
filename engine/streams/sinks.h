#pragma once

#include <memory>

#include "streams/node.h"
#include "streams/writer.h"

namespace inlog::streams::internal {

// The operator for a node that has NodeSpec::sink. The arguments must outlive it.
std::unique_ptr<Node> NewSink(ApplicationContext& shared, size_t node, TaskContext& task,
                              StepOutput& output);

}  // namespace inlog::streams::internal
