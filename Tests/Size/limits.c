/* Each limit in the header can be reached, and what is past it is refused. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proportion.h"

/* Skip its first byte for the longest string that is allowed. */
static const char *too_long(void) {
  char *text = calloc(OPRUN_MAX_STRING + 2, 1);
  return memset(text, 'x', OPRUN_MAX_STRING + 1);
}

TEST(limit_of_strings_in_names) {
  const char *past = too_long(), *longest = past + 1;
  oprun_op *op = oprun_op_create(NULL, NULL);
  CHECK_OK(oprun_op_set_name(op, longest));
  CHECK_EQ(oprun_op_set_name(op, past), OPRUN_E_BAD_ARGUMENT);
  CHECK(strcmp(oprun_op_name(op), longest) == 0);

  CHECK(!oprun_queue_create(past, OPRUN_SERIAL) && errno == EINVAL);
  CHECK(!oprun_loop_create(past, OPRUN_SERIAL) && errno == EINVAL);
  oprun_queue *loop = oprun_loop_create(longest, OPRUN_SERIAL);
  CHECK(strcmp(oprun_queue_name(loop), longest) == 0);

  CHECK_OK(oprun_queue_add(loop, op));
  CHECK(oprun_queue_find(loop, longest) == op);
  CHECK(!oprun_queue_find(loop, past) && errno == EINVAL);
  CHECK_EQ(oprun_queue_cancel_named(loop, past), OPRUN_E_BAD_ARGUMENT);
}

TEST(limit_of_strings_in_errors) {
  const char *past = too_long(), *longest = past + 1;
  CHECK_EQ(oprun_error_code(oprun_error_create(past, 1, NULL)), OPRUN_E_BAD_ARGUMENT);
  CHECK_EQ(oprun_error_code(oprun_error_create("test", 1, past)), OPRUN_E_BAD_ARGUMENT);
  oprun_error *error = oprun_error_create(longest, 1, longest);
  CHECK(oprun_error_is(error, longest, 1));
  CHECK(strcmp(oprun_error_message(error), longest) == 0);

  CHECK_EQ(oprun_error_set_info(error, past, "value"), OPRUN_E_BAD_ARGUMENT);
  CHECK_EQ(oprun_error_set_info(error, "key", past), OPRUN_E_BAD_ARGUMENT);
  CHECK_OK(oprun_error_set_info(error, longest, longest));
  CHECK(strcmp(oprun_error_info(error, longest), longest) == 0);
}

#define CHECK_REFERENCE_LIMIT(handle, retain, release)                                             \
  do {                                                                                             \
    long references = 1;                                                                           \
    while (references <= OPRUN_MAX_REFERENCES && retain(handle)) references++;                     \
    CHECK_EQ(references, OPRUN_MAX_REFERENCES);                                                    \
    CHECK_EQ(oprun_last_refusal(), OPRUN_E_FULL);                                                  \
    CHECK_OK(release(handle));                                                                     \
    CHECK(retain(handle) == handle);                                                               \
  } while (0)

TEST(limit_of_references_to_an_operation) {
  oprun_op *op = oprun_op_create(NULL, NULL);
  CHECK_REFERENCE_LIMIT(op, oprun_op_retain, oprun_op_release);
  CHECK_OK(oprun_op_start(op));
  CHECK_EQ(ending_of(op), 0);
}

TEST(huge_number_of_references_to_a_queue) {
  oprun_queue *queue = oprun_queue_create(NULL, OPRUN_SERIAL);
  CHECK_REFERENCE_LIMIT(queue, oprun_queue_retain, oprun_queue_release);
}

TEST(huge_number_of_references_to_an_error) {
  oprun_error *error = oprun_error_create("test", 1, NULL);
  CHECK_REFERENCE_LIMIT(error, oprun_error_retain, oprun_error_release);
}

TEST(huge_number_of_live_operations) {
  enum { PROMISED = 240 * MILLION, CANNOT_FIT = 270 * MILLION };
  atomic_long calls = 0;
  long accepted = 0;
  oprun_queue *queue = suspended_queue(OPRUN_SERIAL);
  while (accepted < CANNOT_FIT && !oprun_queue_submit(queue, count_body, 0, 0, &calls)) accepted++;
  CHECK_EQ(oprun_last_refusal(), OPRUN_E_NO_MEMORY);
  CHECK_AT_MOST(PROMISED, accepted);
  resume_and_finish(queue);
  CHECK_EQ(calls, accepted);
  use_the_runtime();
}
