// Stateful processing of topics, in the manner of Kafka Streams, on any Cluster. docs/streams.md is
// the manual. <inlog/inlog.h> does not include this.
#pragma once

#include "inlog/streams/admin.h"
#include "inlog/streams/application.h"
#include "inlog/streams/grouped.h"
#include "inlog/streams/metrics.h"
#include "inlog/streams/processor.h"
#include "inlog/streams/query.h"
#include "inlog/streams/stream.h"
#include "inlog/streams/table.h"
#include "inlog/streams/topology.h"
#include "inlog/streams/windows.h"
