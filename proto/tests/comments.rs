//! The protocol files are the API's reference, so nothing in them goes without a comment.

use std::collections::BTreeSet;

use prost::Message;
use prost_types::FileDescriptorSet;

#[test]
fn every_message_field_value_and_call_has_a_comment() {
    // The field numbers of `FileDescriptorProto`, and of the members of each of the three.
    const MESSAGE: i32 = 4;
    const ENUM: i32 = 5;
    const SERVICE: i32 = 6;
    const MEMBER: i32 = 2;

    let files = FileDescriptorSet::decode(omega_proto::DESCRIPTOR).unwrap().file;
    assert!(!files.is_empty());
    for file in files {
        let locations = &file.source_code_info.as_ref().unwrap().location;
        let commented: BTreeSet<_> = (locations.iter())
            .filter(|location| !location.leading_comments().trim().is_empty())
            .map(|location| location.path.clone())
            .collect();
        let check = |kind, at: usize, name: &str, members: Vec<&str>| {
            assert!(commented.contains(&vec![kind, at as i32]), "{name} has no comment");
            for (position, member) in (0..).zip(members) {
                let path = vec![kind, at as i32, MEMBER, position];
                assert!(commented.contains(&path), "{name}.{member} has no comment");
            }
        };
        for (at, item) in file.message_type.iter().enumerate() {
            check(MESSAGE, at, item.name(), item.field.iter().map(|field| field.name()).collect());
        }
        for (at, item) in file.enum_type.iter().enumerate() {
            check(ENUM, at, item.name(), item.value.iter().map(|value| value.name()).collect());
        }
        for (at, item) in file.service.iter().enumerate() {
            check(SERVICE, at, item.name(), item.method.iter().map(|call| call.name()).collect());
        }
    }
}
