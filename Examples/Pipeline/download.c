/* Bodies and cancel handlers of a loop queue run on its thread, so libcurl needs no lock. */
#include "pipeline.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>

static CURLM *multi;

static size_t receive(char *data, size_t one, size_t size, void *bytes) {
  return bytes_append(bytes, data, size) == 0 ? size : 0;
}

static int report_progress(void *op, curl_off_t total, curl_off_t received, curl_off_t unused_total,
                           curl_off_t unused_sent) {
  if (total > 0) oprun_op_set_progress(op, (double)received / (double)total);
  return 0;
}

static void discard(CURL *transfer) {
  curl_multi_remove_handle(multi, transfer);
  curl_easy_cleanup(transfer);
}

/* Runs on a timeout as well as on a cancel. It reports an error, because only an attempt that has
 * one is retried. */
static void stop(oprun_op *op, void *transfer) {
  const struct bytes *bytes = oprun_op_result(op);
  char message[64];
  snprintf(message, sizeof message, "stopped after %zu bytes", bytes->size);
  discard(transfer);
  oprun_op_fail(op, OPRUN_DOMAIN_POSIX, ECANCELED, message);
}

void download(oprun_op *op, void *url) {
  struct bytes *bytes = bytes_for_result(op);
  CURL *transfer = curl_easy_init();
  curl_easy_setopt(transfer, CURLOPT_URL, (char *)url);
  curl_easy_setopt(transfer, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(transfer, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(transfer, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(transfer, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(transfer, CURLOPT_WRITEDATA, bytes);
  curl_easy_setopt(transfer, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(transfer, CURLOPT_XFERINFOFUNCTION, report_progress);
  curl_easy_setopt(transfer, CURLOPT_XFERINFODATA, op);
  curl_easy_setopt(transfer, CURLOPT_PRIVATE, op);
  if (!bytes || curl_multi_add_handle(multi, transfer) != CURLM_OK ||
      oprun_op_on_cancel(op, stop, transfer) != OPRUN_OK) {
    discard(transfer);
    oprun_op_fail(op, OPRUN_DOMAIN_POSIX, ENOMEM, NULL);
  }
}

static bool is_worth_retrying(CURLcode code, long status) {
  switch (code) {
  case CURLE_HTTP_RETURNED_ERROR: return status >= 500 || status == 408 || status == 429;
  case CURLE_COULDNT_RESOLVE_HOST:
  case CURLE_COULDNT_CONNECT:
  case CURLE_SEND_ERROR:
  case CURLE_RECV_ERROR:
  case CURLE_GOT_NOTHING:
  case CURLE_PARTIAL_FILE:
  case CURLE_HTTP2_STREAM: return true;
  default: return false;
  }
}

static oprun_error *describe_failure(CURLcode code, long status) {
  switch (code) {
  case CURLE_HTTP_RETURNED_ERROR: return oprun_error_create("http", status, "the server refused");
  case CURLE_WRITE_ERROR: return oprun_error_create(OPRUN_DOMAIN_POSIX, EFBIG, NULL);
  default: return oprun_error_create("curl", code, curl_easy_strerror(code));
  }
}

static void conclude(CURL *transfer, CURLcode code) {
  void *op;
  long status;
  curl_easy_getinfo(transfer, CURLINFO_PRIVATE, &op);
  curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
  discard(transfer);

  oprun_error *error = code == CURLE_OK ? NULL : describe_failure(code, status);
  if (error && !is_worth_retrying(code, status)) oprun_op_set_retry(op, 1, 0, 0);
  oprun_op_finish(op, error); /* which also drops the cancel handler */
  oprun_error_release(error);
}

void downloads_poll(int first_fd, int second_fd) {
  struct curl_waitfd others[] = {{first_fd, CURL_WAIT_POLLIN, 0}, {second_fd, CURL_WAIT_POLLIN, 0}};
  int count;
  curl_multi_poll(multi, others, 2, 60000, NULL);
  curl_multi_perform(multi, &count);
  for (CURLMsg *message; (message = curl_multi_info_read(multi, &count));)
    if (message->msg == CURLMSG_DONE) conclude(message->easy_handle, message->data.result);
}

bool downloads_open(void) {
  return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK && (multi = curl_multi_init());
}

void downloads_close(void) {
  curl_multi_cleanup(multi);
  curl_global_cleanup();
}
