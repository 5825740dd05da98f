// Carries out the calls that arrive on one channel of a guest.
#pragma once

#include "attach/holder/guest_session.h"

namespace inlog::internal {

// Returns when the channel ends, or after answering a malformed call with an error.
void ServeCalls(GuestSession& session, Channel& channel);

}  // namespace inlog::internal
