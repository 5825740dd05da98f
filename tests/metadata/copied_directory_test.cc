// Two engine directories must never share a broker, however the second one came to name it.
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

class CopiedDirectory : public DirectoryTest {
 protected:
  void Create(const EngineOptions& options) {
    const auto engine = Open(options);
    Must(engine->admin().CreateTopic({.name = "t"}));
    AppendEach(*engine, t0_, {"original"});
  }
  // As cp -r.
  static void Copy(const std::string& from, const std::string& to) {
    fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }
  auto IsUsedByOriginal() const {
    return FailsWith(Reason::kForeignDirectory, "because " + directory_ + " uses it");
  }
  void ExpectCopyIsRefused() {
    Copy(directory_, copy_);
    const auto before = FilesIn(temp_.path());
    EXPECT_THAT(Engine::Open({.directory = copy_}), IsUsedByOriginal());
    EXPECT_THAT(Engine::Open({.directory = copy_, .read_only = true}), IsUsedByOriginal());
    EXPECT_THAT(Repair({.directory = copy_}), IsUsedByOriginal());
    EXPECT_TRUE(FilesIn(temp_.path()) == before);
    EXPECT_THAT(ValuesIn(*Open(), t0_), ElementsAre("original"));
  }

  const std::string copy_ = temp_ / "copy";
  const std::string outside_ = temp_ / "outside";
};

TEST_F(CopiedDirectory, IsRefusedIfABrokerIsOutside) {
  Create({.broker_directories = {outside_}});
  ExpectCopyIsRefused();
  const auto running = Open();
  EXPECT_THAT(Engine::Open({.directory = copy_}), IsUsedByOriginal());
}

TEST_F(CopiedDirectory, IsRefusedIfABrokerWasAddedOutside) {
  Create({});
  Must(Open()->AddBroker(outside_));
  ExpectCopyIsRefused();
}

TEST_F(CopiedDirectory, IsRefusedIfABrokerIsALink) {
  Create({});
  fs::rename(directory_ + "/broker-1", outside_);
  fs::create_directory_symlink(outside_, directory_ + "/broker-1");
  Open();
  ExpectCopyIsRefused();
}

TEST_F(CopiedDirectory, IsRefusedAfterAnOlderDirectoryHasBeenOpenedOnce) {
  Create({.broker_directories = {outside_}});
  ASSERT_TRUE(fs::remove(outside_ + "/engine.directory"));
  Open();
  ExpectCopyIsRefused();
}

TEST_F(CopiedDirectory, ANewDirectoryCannotTakeBrokersThatAreInUse) {
  Create({.broker_directories = {directory_ + "/broker-1", outside_}});
  for (const Strings& brokers : {Strings{directory_ + "/broker-1"}, {temp_ / "new", outside_}}) {
    fs::remove_all(copy_);
    EXPECT_THAT(Repair({.directory = copy_, .broker_directories = brokers}), IsUsedByOriginal());
    EXPECT_THAT(Engine::Open({.directory = copy_, .broker_directories = brokers}),
                IsUsedByOriginal());
  }
}

TEST_F(CopiedDirectory, CannotAddTheBrokerThatTheOriginalAdded) {
  Create({});
  Copy(directory_, copy_);
  Must(Open()->AddBroker(outside_));
  EXPECT_THAT(Open({.directory = copy_})->AddBroker(outside_), IsUsedByOriginal());
}

TEST_F(CopiedDirectory, CannotStartABrokerThatWasAwayAtOpen) {
  Create({.broker_directories = {directory_ + "/broker-1", directory_ + "/broker-2", outside_}});
  Copy(directory_, copy_);
  fs::rename(outside_, temp_ / "unmounted");
  const auto copy = Open({.directory = copy_});
  fs::rename(temp_ / "unmounted", outside_);
  EXPECT_THAT(copy->StartBroker(3), IsUsedByOriginal());
}

TEST_F(CopiedDirectory, WorksApartWithCopiesOfItsBrokers) {
  Create({.broker_directories = {outside_}});
  Copy(directory_, copy_);
  Copy(outside_, temp_ / "outside-copy");
  AppendEach(*Open({.directory = copy_, .broker_directories = {temp_ / "outside-copy"}}), t0_,
             {"copy"});
  EXPECT_THAT(ValuesIn(*Open(), t0_), ElementsAre("original"));
  EXPECT_THAT(ValuesIn(*Open({.directory = copy_}), t0_), ElementsAre("original", "copy"));
}

TEST_F(CopiedDirectory, TakesOverOnceTheOriginalHasMovedOrIsGivenUp) {
  Create({.broker_directories = {outside_}});
  const std::string moved = temp_ / "moved";
  fs::rename(directory_, moved);
  AppendEach(*Open({.directory = moved}), t0_, {"moved"});
  fs::create_directory_symlink(moved, directory_);
  AppendEach(*Open(), t0_, {"linked"});

  Copy(moved, copy_);
  EXPECT_THAT(Engine::Open({.directory = copy_}), FailsWith(Reason::kForeignDirectory, moved));
  fs::rename(moved + "/cluster.layout", temp_ / "layout");
  EXPECT_THAT(ValuesIn(*Open({.directory = copy_}), t0_),
              ElementsAre("original", "moved", "linked"));
  fs::rename(temp_ / "layout", moved + "/cluster.layout");
  EXPECT_THAT(Engine::Open({.directory = moved}), FailsWith(Reason::kForeignDirectory, copy_));
}

TEST_F(CopiedDirectory, TheHomesOldPathMayBecomeALinkToIt) {
  Create({.broker_directories = {outside_}});
  fs::rename(directory_, copy_);
  fs::create_directory_symlink(copy_, directory_);
  EXPECT_THAT(ValuesIn(*OpenReadOnly(), t0_), ElementsAre("original"));
  EXPECT_THAT(ValuesIn(*Open(), t0_), ElementsAre("original"));
}

}  // namespace
}  // namespace inlog::test
