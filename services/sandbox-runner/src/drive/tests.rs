use architect_model::limits::TRANSFER_BYTES;
use architect_wire::{HEADER_BYTES, Header, Kind, write_frame};
use bytes::BytesMut;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::take_frame;

fn any_kind() -> impl Strategy<Value = Kind> {
    prop::sample::select((0..64).filter_map(Kind::from_number).collect::<Vec<_>>())
}

fn any_bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..40)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn frames_arrive_as_they_were_sent_however_they_are_cut(
        sent in vec((any_kind(), any::<u32>(), any_bytes(), any_bytes()), 0..6),
        chunk_size in 1..60_usize
    ) {
        let (mut stream, mut input, mut received) = (Vec::<u8>::new(), BytesMut::new(), Vec::new());
        for (kind, id, text, bytes) in &sent {
            write_frame(*kind, *id, text, bytes, |piece| stream.extend_from_slice(piece));
        }
        for chunk in stream.chunks(chunk_size) {
            input.extend_from_slice(chunk);
            while let Some(frame) = take_frame(&mut input).unwrap() {
                received.push((frame.kind, frame.id, frame.text.to_vec(), frame.bytes.to_vec()));
            }
        }
        prop_assert_eq!(received, sent);
        prop_assert!(input.is_empty());
    }

    #[test]
    fn a_frame_over_the_limit_is_refused_before_room_is_made_for_it(
        kind in any_kind(),
        length in TRANSFER_BYTES + 1..=u32::MAX as usize,
        is_text in any::<bool>()
    ) {
        let (text_length, bytes_length) = if is_text { (length, 0) } else { (0, length) };
        let mut input = BytesMut::from(Header { kind, id: 0, text_length, bytes_length }.encode().as_slice());
        let capacity = input.capacity();
        prop_assert!(take_frame(&mut input).is_err());
        prop_assert_eq!(input.capacity(), capacity);
    }

    #[test]
    fn any_bytes_are_refused_or_awaited_or_taken_exactly(
        words in vec(prop_oneof![4 => 0..20_u32, 1 => any::<u32>()], 0..24)
    ) {
        let stream: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        let (mut input, mut taken) = (BytesMut::from(stream.as_slice()), Vec::<u8>::new());
        while let Ok(Some(frame)) = take_frame(&mut input) {
            write_frame(frame.kind, frame.id, &frame.text, &frame.bytes, |piece| taken.extend_from_slice(piece));
        }
        prop_assert!(input.capacity() <= 2 * (HEADER_BYTES + 2 * TRANSFER_BYTES));
        taken.extend_from_slice(&input);
        prop_assert_eq!(taken, stream);
    }
}
