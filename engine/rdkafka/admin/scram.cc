// SCRAM credentials. inlog has no users, so the calls fail, and no password is ever kept.
#include "rdkafka/admin/request.h"

#if RD_KAFKA_VERSION >= 0x02020000
namespace inlog::internal::rdkafka {

constexpr const char* kScram = "SCRAM credentials";

// NOLINTBEGIN(readability-named-parameter)
extern "C" {

rd_kafka_UserScramCredentialAlteration_t* rd_kafka_UserScramCredentialUpsertion_new(
    const char*, rd_kafka_ScramMechanism_t, int32_t, const unsigned char*, size_t,
    const unsigned char*, size_t) {
  return HandleOf<rd_kafka_UserScramCredentialAlteration_t>(new AdminObject());
}
rd_kafka_UserScramCredentialAlteration_t* rd_kafka_UserScramCredentialDeletion_new(
    const char*, rd_kafka_ScramMechanism_t) {
  return HandleOf<rd_kafka_UserScramCredentialAlteration_t>(new AdminObject());
}
void rd_kafka_UserScramCredentialAlteration_destroy(
    rd_kafka_UserScramCredentialAlteration_t* alteration) {
  DestroyObject(alteration);
}
void rd_kafka_UserScramCredentialAlteration_destroy_array(
    rd_kafka_UserScramCredentialAlteration_t** alterations, size_t alteration_cnt) {
  DestroyObjects(alterations, alteration_cnt);
}

void rd_kafka_DescribeUserScramCredentials(rd_kafka_t* rk, const char**, size_t,
                                           const rd_kafka_AdminOptions_t* options,
                                           rd_kafka_queue_t* rkqu) {
  AdminRequest(rk, RD_KAFKA_EVENT_DESCRIBEUSERSCRAMCREDENTIALS_RESULT, options, rkqu)
      .SubmitUnsupported(kScram);
}
void rd_kafka_AlterUserScramCredentials(rd_kafka_t* rk, rd_kafka_UserScramCredentialAlteration_t**,
                                        size_t, const rd_kafka_AdminOptions_t* options,
                                        rd_kafka_queue_t* rkqu) {
  AdminRequest(rk, RD_KAFKA_EVENT_ALTERUSERSCRAMCREDENTIALS_RESULT, options, rkqu)
      .SubmitUnsupported(kScram);
}

// The results are always empty, so the functions after these two never get an object.
const rd_kafka_UserScramCredentialsDescription_t**
rd_kafka_DescribeUserScramCredentials_result_descriptions(const rd_kafka_event_t*, size_t* cntp) {
  return NoElements<const rd_kafka_UserScramCredentialsDescription_t*>(cntp);
}
const rd_kafka_AlterUserScramCredentials_result_response_t**
rd_kafka_AlterUserScramCredentials_result_responses(const rd_kafka_event_t*, size_t* cntp) {
  return NoElements<const rd_kafka_AlterUserScramCredentials_result_response_t*>(cntp);
}

const char* rd_kafka_UserScramCredentialsDescription_user(
    const rd_kafka_UserScramCredentialsDescription_t*) {
  return "";
}
const rd_kafka_error_t* rd_kafka_UserScramCredentialsDescription_error(
    const rd_kafka_UserScramCredentialsDescription_t*) {
  return nullptr;
}
size_t rd_kafka_UserScramCredentialsDescription_scramcredentialinfo_count(
    const rd_kafka_UserScramCredentialsDescription_t*) {
  return 0;
}
const rd_kafka_ScramCredentialInfo_t* rd_kafka_UserScramCredentialsDescription_scramcredentialinfo(
    const rd_kafka_UserScramCredentialsDescription_t*, size_t) {
  return nullptr;
}
rd_kafka_ScramMechanism_t rd_kafka_ScramCredentialInfo_mechanism(
    const rd_kafka_ScramCredentialInfo_t*) {
  return RD_KAFKA_SCRAM_MECHANISM_UNKNOWN;
}
int32_t rd_kafka_ScramCredentialInfo_iterations(const rd_kafka_ScramCredentialInfo_t*) { return 0; }
const char* rd_kafka_AlterUserScramCredentials_result_response_user(
    const rd_kafka_AlterUserScramCredentials_result_response_t*) {
  return "";
}
const rd_kafka_error_t* rd_kafka_AlterUserScramCredentials_result_response_error(
    const rd_kafka_AlterUserScramCredentials_result_response_t*) {
  return nullptr;
}

}  // extern "C"
// NOLINTEND(readability-named-parameter)
}  // namespace inlog::internal::rdkafka
#endif
