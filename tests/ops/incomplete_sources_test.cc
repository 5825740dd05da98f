// Faults that no checksum shows: a missing segment, and a batch whose records cannot be decoded.
#include "ops/kafka_directory.h"
#include "ops/repair_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Sets the length and the checksum after the batch was changed.
std::string Resealed(std::string batch) {
  internal::Put<uint32_t>(&batch[internal::batch_at::kLength],
                          static_cast<uint32_t>(batch.size() - internal::batch_at::kLeaderEpoch));
  internal::PutChecksum(batch.data(), batch.size());
  return batch;
}

// One record that expands to more than a reader accepts.
std::string OverlargeBatch(Offset offset) {
  const std::string plain = DataBatch(offset, {std::string(internal::kExpandedBytesMax, 'x')});
  std::string batch = plain.substr(0, internal::kBatchHeaderBytes);
  internal::Put<uint16_t>(&batch[internal::batch_at::kAttributes],
                          static_cast<uint16_t>(Compression::kZstd));
  internal::ByteBuffer compressed;
  internal::Compress(Compression::kZstd, std::string_view(plain).substr(batch.size()), compressed);
  return Resealed(batch.append(compressed.view()));
}

std::string MalformedBatch(Offset offset) { return Resealed(DataBatch(offset, {"x"}) + "more"); }

class IncompleteSources : public DirectoryTest {
 protected:
  absl::StatusOr<TransferReport> ImportIt() const {
    return ImportPartition({.directory = directory_, .partition = t0_, .source = kafka_});
  }
  // Leaves t-0 as an import by format 1 would: "0", then `batch`, then "2".
  void PlantAtOffsetOne(const std::string& batch) const {
    std::string stand_in;
    for (size_t size = 0; stand_in.size() < batch.size(); ++size)
      stand_in = DataBatch(1, {std::string(size, 'x')});
    ASSERT_EQ(stand_in.size(), batch.size());
    WriteKafkaSegment(kafka_, 0, DataBatch(0, {"0"}) + stand_in + DataBatch(2, {"2"}));
    Must(ImportIt());
    WriteBytes(SegmentFile(0), DataBatch(0, {"0"}) + batch + DataBatch(2, {"2"}));
  }
  void ExpectRepairToGiveUpOffsetOne() const {
    EXPECT_THAT(Must(Repair({.directory = directory_})).remaining,
                ElementsAre(IsFinding(Finding::Kind::kRecords, 1, false, "offsets 1 to 1")));
    const RepairReport report = Must(Repair({.directory = directory_, .give_up = true}));
    EXPECT_THAT(report.given_up, ElementsAre(LostRange{t0_, {1, 2}}));
    EXPECT_THAT(report.remaining, IsEmpty());
    EXPECT_TRUE(std::filesystem::exists(SegmentFile(1, ".damaged")));
    EXPECT_THAT(ValuesIn(*Open(), t0_), ElementsAre("0", "2"));
  }

  const std::string kafka_ = temp_ / "kafka";
};

TEST_F(IncompleteSources, ImportNotesAMissingSegmentButNotAGapWithinOne) {
  WriteKafkaSegment(kafka_, 0, DataBatch(0, {"0"}) + DataBatch(3, {"3"}));
  WriteKafkaSegment(kafka_, 9, DataBatch(9, {"9"}));
  EXPECT_THAT(Must(ImportIt()).notes,
              ElementsAre(HasSubstr("no segment holds offsets 4 to 8: a segment is missing")));
  EXPECT_THAT(ValuesIn(*Open(), t0_), ElementsAre("0", "3", "9"));
}

TEST_F(IncompleteSources, ImportRefusesABatchThatCanNeverBeRead) {
  for (const std::string& batch : {OverlargeBatch(1), MalformedBatch(1)}) {
    WriteKafkaSegment(kafka_, 0, DataBatch(0, {"0"}) + batch);
    EXPECT_THAT(ImportIt(), ::testing::AllOf(FailsWith(Reason::kCorruption, "byte 69 of"),
                                             FailsWith(Reason::kCorruption, "can never be read")));
    EXPECT_THAT(Must(Open()->admin().ListTopics()), IsEmpty());
  }
}

TEST_F(IncompleteSources, VerifyAndRepairFindABatchThatExpandsTooFar) {
  PlantAtOffsetOne(OverlargeBatch(1));
  EXPECT_THAT(Must(OpenReadOnly()->Verify()).findings,
              ElementsAre(IsFinding(Finding::Kind::kRecords, 1, false, "offsets 1 to 1")));
  ExpectRepairToGiveUpOffsetOne();
}

TEST_F(IncompleteSources, RepairFindsAMalformedRecord) {
  PlantAtOffsetOne(MalformedBatch(1));
  ExpectRepairToGiveUpOffsetOne();
}

}  // namespace
}  // namespace inlog::test
