// Everything that an application needs to produce, consume and administer.
#pragma once

// IWYU pragma: begin_exports
#include "inlog/admin.h"
#include "inlog/assignor.h"
#include "inlog/cluster.h"
#include "inlog/consumer.h"
#include "inlog/engine.h"
#include "inlog/event.h"
#include "inlog/listener.h"
#include "inlog/metrics.h"
#include "inlog/mirror.h"
#include "inlog/operations.h"
#include "inlog/producer.h"
#include "inlog/record.h"
#include "inlog/record_batch.h"
#include "inlog/result.h"
#include "inlog/retry.h"
#include "inlog/runtime.h"
#include "inlog/serde.h"
#include "inlog/share_consumer.h"
#include "inlog/share_group.h"
#include "inlog/status.h"
#include "inlog/store.h"
#include "inlog/transaction.h"
#include "inlog/typed_topic.h"
#include "inlog/types.h"
// IWYU pragma: end_exports
