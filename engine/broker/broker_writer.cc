#include "broker/broker_writer.h"

namespace inlog::internal {

BrokerWriter::BrokerWriter(std::shared_ptr<Scheduler> scheduler, const DiskWatch& watch)
    : scheduler_(std::move(scheduler)), watch_(watch), worker_(scheduler_) {
  worker_.StartOnDemand("inlog-write");
}

bool BrokerWriter::Post(Worker::Job job) {
  return worker_.Post([this, job = std::move(job)]() mutable {
    const DirectDiskCalls direct(watch_);
    job();
  });
}

void BrokerWriter::NoteLate() {
  ++late_jobs_;
  if (!worker_.Post([this] { --late_jobs_; })) --late_jobs_;
}

void BrokerWriter::RunBriefly(Worker::Job job) {
  const auto done = std::make_shared<Signal>("a broker's disk");
  const Signal::Ticket ticket = done->ticket();
  const bool posted = Post([done, job = std::move(job)]() mutable {
    job();
    done->Notify();
  });
  if (!posted || is_late()) return;
  if (!scheduler_->Wait(*done, ticket, scheduler_->Now() + kBriefDiskWait).ok()) NoteLate();
}

}  // namespace inlog::internal
