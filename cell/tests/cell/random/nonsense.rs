//! Garbles a command in its encoded form, which reaches every field, present and future.

use prost::{
    Message,
    encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint},
};

use super::Dice;
use crate::world::Command;

#[derive(Clone)]
enum Value {
    Number(u64),
    Bytes(Vec<u8>),
}

type Field = (u32, Value);

pub(super) fn garble(dice: &mut Dice, command: &Command) -> Command {
    let fields = parse(&command.encode_to_vec()).unwrap();
    loop {
        let bytes = encode(&garble_fields(dice, fields.clone()));
        match Command::decode(&bytes[..]) {
            Ok(garbled) if garbled != *command => return garbled,
            _ => {}
        }
    }
}

/// Changes, drops, repeats or adds one field, most often of an inner message.
fn garble_fields(dice: &mut Dice, mut fields: Vec<Field>) -> Vec<Field> {
    let inner = fields.iter().enumerate().filter_map(|(at, field)| match &field.1 {
        Value::Bytes(bytes) => Some((at, parse(bytes)?)),
        Value::Number(_) => None,
    });
    if let Some((at, inner)) = dice.any(inner)
        && !dice.one_in(4)
    {
        fields[at].1 = Value::Bytes(encode(&garble_fields(dice, inner)));
        return fields;
    }
    match (dice.any(0..fields.len()), dice.within(0..6)) {
        (Some(at), 0) => _ = fields.remove(at),
        (Some(at), 1) => fields.push(fields[at].clone()),
        (Some(at), 2 | 3) => fields[at].1 = any_value(dice),
        _ => fields.push((dice.within(1..22), any_value(dice))),
    }
    fields
}

fn any_value(dice: &mut Dice) -> Value {
    const TOP: u64 = u32::MAX as u64;
    if dice.one_in(3) {
        let long = "é".repeat(3000);
        Value::Bytes(dice.pick(["", "a", "n1", "*", "cpu", "a/b", " \0", "ü", &long]).into())
    } else {
        Value::Number(dice.pick([0, 1, 2, 5, 1000, 10_000_000, TOP - 1, TOP, 1 << 50, u64::MAX]))
    }
}

fn parse(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let ((tag, kind), number) = (decode_key(&mut bytes).ok()?, decode_varint(&mut bytes).ok()?);
        let value = match kind {
            WireType::Varint => Value::Number(number),
            WireType::LengthDelimited => Value::Bytes(bytes.split_off(..number as usize)?.into()),
            _ => return None,
        };
        fields.push((tag, value));
    }
    Some(fields)
}

fn encode(fields: &[Field]) -> Vec<u8> {
    let mut encoded = Vec::new();
    for (tag, value) in fields {
        let (kind, number, bytes) = match value {
            Value::Number(number) => (WireType::Varint, *number, &[][..]),
            Value::Bytes(bytes) => (WireType::LengthDelimited, bytes.len() as u64, &bytes[..]),
        };
        encode_key(*tag, kind, &mut encoded);
        encode_varint(number, &mut encoded);
        encoded.extend(bytes);
    }
    encoded
}
