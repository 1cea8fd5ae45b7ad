//! Passes open descriptors out of a jail, over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

const SPACE: usize = rustix::cmsg_space!(ScmRights(2));

/// Sends up to two descriptors, with a number that goes with them.
pub fn send_descriptors<const COUNT: usize>(
    socket: impl AsFd,
    number: i32,
    descriptors: [BorrowedFd<'_>; COUNT],
) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(socket, &[IoSlice::new(&number.to_le_bytes())], &mut ancillary, SendFlags::empty())?;
    Ok(())
}

pub fn receive_descriptors<const COUNT: usize>(socket: impl AsFd) -> io::Result<(i32, [OwnedFd; COUNT])> {
    let (mut number, mut space) = ([0; 4], [MaybeUninit::uninit(); SPACE]);
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut number)], &mut ancillary, RecvFlags::CMSG_CLOEXEC)?;
    let received: Vec<OwnedFd> = match ancillary.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    Ok((i32::from_le_bytes(number), received.try_into().map_err(|_| io::ErrorKind::UnexpectedEof)?))
}
