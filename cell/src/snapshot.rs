//! The encoding of a member's whole state, for snapshots, backups and digests.
//!
//! A file's frames are a header, the state's chunks, and an empty one that shows nothing was cut off.

use std::{io::Read, sync::Arc};

use omega_proto::internal::{SnapshotHeader, StateChunk};
use prost::Message;
use sha2::{Digest, Sha256};

use crate::{
    BadRecord, Cell,
    frames::{BadFile, HEADER_BYTES, PREAMBLE_BYTES, Preamble},
};

const MAGIC: &[u8; 8] = b"OMEGASNP";

/// A chunk ends once it is this large, so that no step of writing or reading one takes long.
const CHUNK_BYTES: usize = 256 << 10;

#[doc(hidden)]
impl Cell {
    /// Groups messages into chunks.
    pub fn chunked<M: Message>(mut items: impl Iterator<Item = M>) -> impl Iterator<Item = Vec<M>> {
        std::iter::from_fn(move || {
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            while bytes < CHUNK_BYTES
                && let Some(item) = items.next()
            {
                bytes += item.encoded_len();
                chunk.push(item);
            }
            (!chunk.is_empty()).then_some(chunk)
        })
    }

    /// The whole state. Equal states give equal chunks.
    pub fn state_chunks(&self) -> impl Iterator<Item = StateChunk> {
        fn copies<'a, M: Message + Clone + 'a>(
            items: impl Iterator<Item = &'a Arc<M>>,
        ) -> impl Iterator<Item = Vec<M>> {
            Cell::chunked(items.map(|item| M::clone(item)))
        }
        let ledger = &self.ledger;
        let blank =
            || StateChunk { revision: self.revision, time_ms: self.time_ms, ..Default::default() };
        Self::chunked(self.records())
            .map(move |records| StateChunk { records, ..blank() })
            .chain(
                copies(ledger.tokens.values()).map(move |tokens| StateChunk { tokens, ..blank() }),
            )
            .chain(
                copies(ledger.receipts.iter())
                    .map(move |receipts| StateChunk { receipts, ..blank() }),
            )
            .chain(
                copies(ledger.last_commits.values())
                    .map(move |last_commits| StateChunk { last_commits, ..blank() }),
            )
            .chain(copies(ledger.events.iter()).map(move |events| StateChunk { events, ..blank() }))
            .chain(
                copies(self.configs.versions.values())
                    .map(move |configs| StateChunk { configs, ..blank() }),
            )
    }

    /// Adds the next chunk to a cell that began empty.
    pub fn load_state(&mut self, chunk: StateChunk) -> Result<(), BadRecord> {
        self.load(chunk.revision, chunk.time_ms, chunk.records)?;
        chunk.tokens.into_iter().for_each(|token| self.ledger.add_token(token));
        chunk.receipts.into_iter().for_each(|receipt| self.ledger.add_receipt(receipt));
        self.ledger
            .last_commits
            .extend(chunk.last_commits.into_iter().map(|last| (last.epoch, Arc::new(last))));
        chunk.events.into_iter().for_each(|event| self.ledger.add_event(event));
        chunk.configs.into_iter().for_each(|config| self.configs.put(config));
        Ok(())
    }

    /// The bytes of its file, in pieces. The salt should be random.
    pub fn encode_file(&self, header: SnapshotHeader, salt: u32) -> impl Iterator<Item = Vec<u8>> {
        let preamble = Preamble::new(MAGIC, 0, salt);
        let payloads = [header.encode_to_vec()]
            .into_iter()
            .chain(self.state_chunks().map(|chunk| chunk.encode_to_vec()))
            .chain([Vec::new()]);
        let frames = (1..).zip(payloads).map(move |(at, payload)| preamble.frame(at, &payload));
        [preamble.encode()].into_iter().chain(frames)
    }

    /// Decodes such a file, and checks all of it.
    pub fn decode_file(mut file: impl Read) -> Result<(SnapshotHeader, Self), BadFile> {
        let mut take = |length: usize| {
            let mut bytes = Vec::new();
            file.by_ref().take(length as u64).read_to_end(&mut bytes).map(|_| bytes)
        };
        let preamble = Preamble::decode(MAGIC, &take(PREAMBLE_BYTES)?)?;
        let mut next = |number| {
            let unsound = || {
                BadFile::damaged(format!("its part {number} is cut short or fails its checksum"))
            };
            let header = preamble
                .header(&take(HEADER_BYTES)?)
                .filter(|header| header.number == number)
                .ok_or_else(unsound)?;
            Some(take(header.length)?).filter(|payload| header.matches(payload)).ok_or_else(unsound)
        };
        let header = Message::decode(&next(1)?[..]).map_err(BadFile::damaged)?;
        let mut cell = Self::default();
        for number in 2.. {
            let payload = next(number)?;
            if payload.is_empty() {
                break;
            }
            let chunk = StateChunk::decode(&payload[..]).map_err(BadFile::damaged)?;
            cell.load_state(chunk).map_err(BadFile::damaged)?;
        }
        if !take(1)?.is_empty() {
            return Err(BadFile::damaged("it goes on after its last part"));
        }
        Ok((header, cell))
    }

    /// SHA-256 of the whole state.
    pub fn digest(&self) -> [u8; 32] {
        let hasher = self
            .state_chunks()
            .fold(Sha256::new(), |hasher, chunk| hasher.chain_update(chunk.encode_to_vec()));
        hasher.finalize().into()
    }
}
