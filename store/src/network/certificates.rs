//! The cell's authority, and the short-lived certificates that a member signs for itself.

use std::{fmt, sync::Arc};

use omega_proto::MEMBER_NAME;
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::{
    RootCertStore, ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier},
    sign::CertifiedKey,
};
use time::{Duration, OffsetDateTime};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::raft_runtime::RAFT_NAME;
use crate::Error;

const LIFETIME: Duration = Duration::days(90);
/// A certificate is replaced at this age, which leaves two months to notice that that fails.
const RENEWAL_AGE: Duration = Duration::days(30);
/// How far another machine's clock may be behind.
const CLOCK_SLACK: Duration = Duration::days(1);

/// Signs the members' certificates. Both parts are PEM.
#[derive(Clone)]
pub(crate) struct Authority {
    pub(crate) certificate: String,
    pub(crate) key: String,
}

impl Authority {
    pub(crate) fn generate() -> Result<Self, Error> {
        let key = KeyPair::generate().map_err(Error::tls)?;
        let certificate = Self::description().self_signed(&key).map_err(Error::tls)?.pem();
        Ok(Self { certificate, key: key.serialize_pem() })
    }

    /// Every client pins it, so it does not expire: the date is the one that RFC 5280 gives for that.
    fn description() -> CertificateParams {
        let mut params = CertificateParams::default();
        params.distinguished_name = named("Omega cell authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.not_after = rcgen::date_time_ymd(9999, 12, 31) + Duration::seconds(86_399);
        params
    }

    fn issue(&self, host: &str, now: OffsetDateTime) -> Result<Leaf, Error> {
        let issuer =
            Issuer::new(Self::description(), KeyPair::from_pem(&self.key).map_err(Error::tls)?);
        let mut params = CertificateParams::new([MEMBER_NAME, RAFT_NAME, host].map(String::from))
            .map_err(Error::tls)?;
        params.distinguished_name = named(MEMBER_NAME);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        params.use_authority_key_identifier_extension = true;
        (params.not_before, params.not_after) = (now - CLOCK_SLACK, now + LIFETIME);

        let key = KeyPair::generate().map_err(Error::tls)?;
        let certificate = params.signed_by(&key, &issuer).map_err(Error::tls)?;
        let secret = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let server = CertifiedKey::from_der(vec![certificate.der().clone()], secret, &provider())
            .map_err(Error::tls)?;
        Ok(Leaf {
            issued: now,
            server: Arc::new(server),
            client: Identity::from_pem(certificate.pem(), key.serialize_pem()),
        })
    }
}

#[allow(
    deprecated,
    reason = "tonic uses ring here too, and it builds quickly with only a C compiler"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn named(name: &str) -> DistinguishedName {
    let mut names = DistinguishedName::new();
    names.push(DnType::CommonName, name);
    names
}

#[derive(Clone)]
struct Leaf {
    issued: OffsetDateTime,
    server: Arc<CertifiedKey>,
    client: Identity,
}

/// A member's certificate. It lives only in memory, and each new connection gets a current one.
pub(crate) struct Certificates {
    pub(crate) authority: Authority,
    host: String,
    leaf: Mutex<Leaf>,
}

impl Certificates {
    /// The certificate also bears the host of `address`, for clients that check that.
    pub(crate) fn new(authority: Authority, address: &str) -> Result<Arc<Self>, Error> {
        let host = address
            .rsplit_once(':')
            .map_or(address, |(host, _)| host)
            .trim_matches(['[', ']'])
            .to_owned();
        let leaf = Mutex::new(authority.issue(&host, OffsetDateTime::now_utc())?);
        Ok(Arc::new(Self { authority, host, leaf }))
    }

    fn current(&self, now: OffsetDateTime) -> Leaf {
        let mut leaf = self.leaf.lock();
        // A clock that was set back calls for a new one too.
        if !(leaf.issued - CLOCK_SLACK / 2..leaf.issued + RENEWAL_AGE).contains(&now) {
            match self.authority.issue(&self.host, now) {
                Ok(renewed) => *leaf = renewed,
                Err(error) => tracing::warn!(
                    "this member's certificate expires on {}: {error}",
                    (leaf.issued + LIFETIME).date()
                ),
            }
        }
        leaf.clone()
    }

    /// Renews the certificate if it is due, and warns if it cannot.
    pub(crate) fn renew(&self) {
        self.current(OffsetDateTime::now_utc());
    }

    /// Other members show a certificate. Clients do not.
    pub(crate) fn server_config(self: &Arc<Self>) -> Result<ServerConfig, Error> {
        let (provider, mut roots) = (provider(), RootCertStore::empty());
        roots
            .add(
                CertificateDer::from_pem_slice(self.authority.certificate.as_bytes())
                    .map_err(Error::tls)?,
            )
            .map_err(Error::tls)?;
        let members = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .allow_unauthenticated();
        let mut config = (ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(Error::tls)?)
        .with_client_cert_verifier(members.build().map_err(Error::tls)?)
        .with_cert_resolver(self.clone());
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }

    pub(crate) fn client_config(&self, as_member: bool) -> ClientTlsConfig {
        let config = ClientTlsConfig::new()
            .ca_certificate(Certificate::from_pem(&self.authority.certificate))
            .domain_name(MEMBER_NAME);
        if as_member {
            config.identity(self.current(OffsetDateTime::now_utc()).client)
        } else {
            config
        }
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.current(OffsetDateTime::now_utc()).server)
    }
}

impl fmt::Debug for Certificates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificates").field("host", &self.host).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use rustls::{
        client::{WebPkiServerVerifier, danger::ServerCertVerifier},
        pki_types::UnixTime,
    };

    use super::*;

    #[test]
    fn a_member_that_runs_for_years_always_shows_a_valid_certificate() {
        let certificates =
            Certificates::new(Authority::generate().unwrap(), "127.0.0.1:7400").unwrap();
        let mut roots = RootCertStore::empty();
        roots
            .add(
                CertificateDer::from_pem_slice(certificates.authority.certificate.as_bytes())
                    .unwrap(),
            )
            .unwrap();
        let verifier =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build().unwrap();
        let is_valid = |leaf: &Leaf, name: &'static str, at: OffsetDateTime| {
            let at = UnixTime::since_unix_epoch(std::time::Duration::from_secs(
                at.unix_timestamp() as u64,
            ));
            verifier
                .verify_server_cert(&leaf.server.cert[0], &[], &name.try_into().unwrap(), &[], at)
                .is_ok()
        };

        let start = OffsetDateTime::now_utc();
        let first = certificates.current(start);
        for days in [0, 29, 31, 100, 4000, -400] {
            let now = start + Duration::days(days);
            let leaf = certificates.current(now);
            assert!(
                is_valid(&leaf, MEMBER_NAME, now) && is_valid(&leaf, "127.0.0.1", now),
                "day {days}"
            );
            assert_eq!(leaf.issued == first.issued, matches!(days, 0 | 29), "day {days}");
        }
        assert!(!is_valid(&first, MEMBER_NAME, start + Duration::days(91)));
    }
}
