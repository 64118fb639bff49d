//! Seals the values of secrets, so that the cell holds none in the clear.
//!
//! A sealed value is a format byte, a nonce, and the output of ChaCha20-Poly1305. The nonce is a
//! keyed hash of the value and its place, so sealing the same again gives the same bytes: `apply`
//! can tell that a secret is unchanged, and a repeated request matches its receipt.

use bytes::Bytes;
use omega_cell::spec::namespace_or_default;
use omega_proto::v1::ConfigSpec;
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hmac,
};

const FORMAT: u8 = 1;
const KEY_BYTES: usize = 32;

/// A cell's key for secrets. It is in each member's folder, and in no backup.
#[derive(Clone)]
pub(crate) struct SecretsKey([u8; KEY_BYTES]);

/// Where a value belongs. It cannot be opened as any other.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
    pub(crate) key: &'a str,
}

impl Place<'_> {
    fn encode(self) -> Vec<u8> {
        let mut bytes = vec![FORMAT];
        for part in [namespace_or_default(self.namespace), self.name, self.key] {
            bytes.extend((part.len() as u64).to_le_bytes());
            bytes.extend(part.as_bytes());
        }
        bytes
    }
}

impl SecretsKey {
    pub(crate) fn generate() -> Self {
        Self(rand::random())
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }

    pub(crate) fn to_bytes(&self) -> Bytes {
        Bytes::copy_from_slice(&self.0)
    }

    /// With a checksum, since a damaged key would otherwise pass for another.
    pub(crate) fn to_text(&self) -> String {
        format!("{}{:08x}\n", hex::encode(self.0), crc32fast::hash(&self.0))
    }

    pub(crate) fn from_text(text: &str) -> Option<Self> {
        let bytes = hex::decode(text.trim()).ok()?;
        let (key, checksum) = bytes.split_first_chunk()?;
        (*checksum == crc32fast::hash(key).to_be_bytes()).then_some(Self(*key))
    }

    fn derive(&self, purpose: &str) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), purpose.as_bytes())
    }

    fn cipher(&self) -> Option<LessSafeKey> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, self.derive("cipher").as_ref());
        key.ok().map(LessSafeKey::new)
    }

    /// Seals every value of a secret. It fails only for a value of hundreds of gigabytes.
    pub(crate) fn seal_all(&self, secret: &mut ConfigSpec) -> Option<()> {
        for (key, value) in &mut secret.data {
            *value =
                self.seal(Place { namespace: &secret.namespace, name: &secret.name, key }, value)?;
        }
        Some(())
    }

    fn seal(&self, place: Place, plain: &[u8]) -> Option<Bytes> {
        let place = place.encode();
        let nonce_key = hmac::Key::new(hmac::HMAC_SHA256, self.derive("nonce").as_ref());
        let mut hash = hmac::Context::with_key(&nonce_key);
        hash.update(&place);
        hash.update(plain);
        let nonce: [u8; NONCE_LEN] = *hash.sign().as_ref().first_chunk()?;

        let mut sealed = [&[FORMAT], &nonce[..], plain].concat();
        let (nonce, text) = (Nonce::assume_unique_for_key(nonce), &mut sealed[1 + NONCE_LEN..]);
        let tag = self.cipher()?.seal_in_place_separate_tag(nonce, Aad::from(place), text).ok()?;
        sealed.extend(tag.as_ref());
        Some(sealed.into())
    }

    /// None, if the value was sealed with another key or for another place.
    pub(crate) fn open(&self, place: Place, sealed: &[u8]) -> Option<Bytes> {
        let (&nonce, text) = sealed.strip_prefix(&[FORMAT])?.split_first_chunk()?;
        let (nonce, mut text) = (Nonce::assume_unique_for_key(nonce), text.to_vec());
        let plain = self.cipher()?.open_in_place(nonce, Aad::from(place.encode()), &mut text);
        let length = plain.ok()?.len();
        Some(Bytes::from(text).slice(..length))
    }

    /// Whether this is the key that a secret's values were sealed with.
    pub(crate) fn opens(&self, secret: &ConfigSpec) -> bool {
        let place = |key| Place { namespace: &secret.namespace, name: &secret.name, key };
        secret.data.iter().all(|(key, sealed)| self.open(place(key), sealed).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HERE: Place = Place { namespace: "default", name: "db", key: "password" };

    #[test]
    fn a_value_opens_only_whole_with_its_key_and_in_its_place() {
        let key = SecretsKey::generate();
        let sealed = key.seal(HERE, b"hunter2").unwrap();
        assert_eq!(key.open(HERE, &sealed).unwrap(), "hunter2");
        assert_eq!(key.seal(Place { namespace: "", ..HERE }, b"hunter2").unwrap(), sealed);
        assert_eq!(SecretsKey::generate().open(HERE, &sealed), None);
        for elsewhere in [
            Place { namespace: "other", ..HERE },
            Place { name: "other", ..HERE },
            Place { key: "other", ..HERE },
            Place { name: "dbp", key: "assword", ..HERE },
        ] {
            assert_eq!(key.open(elsewhere, &sealed), None);
            assert_ne!(key.seal(elsewhere, b"hunter2").unwrap()[..13], sealed[..13]);
        }
        assert_ne!(key.seal(HERE, b"hunter3").unwrap()[..13], sealed[..13]);
        for at in 0..sealed.len() {
            let mut damaged = sealed.to_vec();
            damaged[at] ^= 1;
            assert_eq!((key.open(HERE, &damaged), key.open(HERE, &sealed[..at])), (None, None));
        }
    }

    #[test]
    fn a_damaged_key_is_not_taken_for_another() {
        let text = SecretsKey([7; KEY_BYTES]).to_text();
        assert_eq!(SecretsKey::from_text(&text).unwrap().0, [7; KEY_BYTES]);
        assert!(SecretsKey::from_text(&text.replacen('7', "6", 1)).is_none());
        assert!(SecretsKey::from_text(&text[..64]).is_none());
    }
}
