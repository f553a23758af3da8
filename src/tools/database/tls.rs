//! TLS for PostgreSQL, with the meaning that libpq gives to each `sslmode`.

use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    WantsVerifier,
};
use rustls_platform_verifier::BuilderVerifierExt;

/// Checks the certificate and its name, against the PEM file or else the system's authorities.
pub(super) fn verifying(roots: Option<&str>) -> Result<ClientConfig> {
    let Some(file) = roots else {
        return Ok(builder()?.with_platform_verifier()?.with_no_client_auth());
    };
    let mut store = RootCertStore::empty();
    let unreadable = || format!("cannot read the certificates in {file}");
    for certificate in CertificateDer::pem_file_iter(file).with_context(unreadable)? {
        store.add(certificate.with_context(unreadable)?)?;
    }
    Ok(builder()?.with_root_certificates(store).with_no_client_auth())
}

/// `prefer` and `require` take any certificate: most servers have one that they signed themselves.
pub(super) fn encrypting() -> Result<ClientConfig> {
    let builder = builder()?;
    let verifier = AnyCertificate(builder.crypto_provider().signature_verification_algorithms);
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    Ok(ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?)
}

#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
