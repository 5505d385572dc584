#include "runtime/net/tls.h"

#include "ir/support/error.h"
#include "ir/support/files.h"
#include "ir/support/text.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

namespace shardc::runtime {
namespace {

constexpr size_t kMaxPemBytes = size_t{1} << 20;

template <typename T> using OpenSslPointer = std::unique_ptr<T, void (*)(T *)>;
using Certificates = OpenSslPointer<STACK_OF(X509)>;

std::string readPem(const std::string &file) {
  const Bytes content = readFile(file);
  if (content.size() > kMaxPemBytes)
    throw badInput(file, "this is larger than {}, the limit for a PEM file", byteSize(kMaxPemBytes))
        .fix("name a file that holds only the job's certificates or its key");
  return std::string(content.view());
}

OpenSslPointer<BIO> streamOf(const std::string &pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_vfree};
}

/// Without this callback, OpenSSL would ask for a password on the terminal.
int noPassword(char *, int, int, void *) { return -1; }

Certificates parseCertificates(const std::string &pem, const std::string &file) {
  Certificates all(sk_X509_new_null(),
                   [](STACK_OF(X509) * stack) { sk_X509_pop_free(stack, X509_free); });
  const auto stream = streamOf(pem);
  while (X509 *next = PEM_read_bio_X509(stream.get(), nullptr, noPassword, nullptr))
    sk_X509_push(all.get(), next);
  ERR_clear_error();
  if (sk_X509_num(all.get()) == 0)
    throw badInput(file, "this holds no certificate in PEM form")
        .fix("name a file with a line -----BEGIN CERTIFICATE-----");
  return all;
}

/// Empty if the authorities vouch for the chain's first certificate, for that purpose.
std::string whyUntrusted(const Certificates &chain, const Certificates &authorities, int purpose) {
  const OpenSslPointer<X509_STORE> store(X509_STORE_new(), X509_STORE_free);
  for (int i = 0; i < sk_X509_num(authorities.get()); ++i)
    X509_STORE_add_cert(store.get(), sk_X509_value(authorities.get(), i));
  const OpenSslPointer<X509_STORE_CTX> check(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  X509_STORE_CTX_init(check.get(), store.get(), sk_X509_value(chain.get(), 0), chain.get());
  X509_STORE_CTX_set_purpose(check.get(), purpose);
  if (X509_verify_cert(check.get()) == 1)
    return "";
  return X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get()));
}

} // namespace

Tls readTls(const std::string &certFile, const std::string &keyFile, const std::string &caFile) {
  Tls tls{.cert = readPem(certFile), .key = readPem(keyFile), .ca = readPem(caFile)};
  const Certificates chain = parseCertificates(tls.cert, certFile);
  const Certificates authorities = parseCertificates(tls.ca, caFile);

  const OpenSslPointer<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(streamOf(tls.key).get(), nullptr, noPassword, nullptr),
      EVP_PKEY_free);
  if (!key)
    throw badInput(keyFile, "this holds no private key in PEM form, or one with a password")
        .fix("write the key without a password, with `openssl pkey`");
  if (X509_check_private_key(sk_X509_value(chain.get(), 0), key.get()) != 1)
    throw badInput(keyFile, "this is not the key of the certificate in {}", certFile)
        .fix("name the key with which that certificate was requested");

  for (const int purpose : {X509_PURPOSE_SSL_SERVER, X509_PURPOSE_SSL_CLIENT})
    if (const std::string why = whyUntrusted(chain, authorities, purpose); !why.empty())
      throw badInput(certFile, "{} does not vouch for this certificate: {}", caFile, why)
          .fix("have that authority sign a current one, for both serverAuth and clientAuth");
  return tls;
}

} // namespace shardc::runtime
