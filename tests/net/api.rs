//! The methods do what they say.

use std::io::{ErrorKind, IoSlice, IoSliceMut};

use phaseloop::net::*;
use phaseloop::prelude::{AsyncReadExt, AsyncWriteExt};

use crate::pairs::*;

#[test]
fn vectored_io_takes_any_number_of_slices() {
    check(async {
        for (mut writer, mut reader) in every_stream().await {
            let mut slices = vec![IoSlice::new(b""); 2000];
            slices.extend([IoSlice::new(b"ab"); 2000]);
            assert_eq!(writer.write_vectored(&slices).await.unwrap(), 2048);
            let (mut first, mut rest) = ([0; 1], [0; 3]);
            let buffers = &mut [IoSliceMut::new(&mut first), IoSliceMut::new(&mut rest)];
            assert_eq!(reader.read_vectored(buffers).await.unwrap(), 4);
            assert_eq!((&first, &rest), (b"a", b"bab"));
            assert_eq!(reader.read(&mut []).await.unwrap(), 0);
        }
    });
}

#[test]
fn closing_a_writer_ends_the_stream() {
    check(async {
        for (mut writer, mut reader) in every_stream().await {
            writer.close().await.unwrap();
            assert_eq!(reader.read(&mut [0]).await.unwrap(), 0);
            assert_eq!(writer.write(b"x").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
        }
    });
}

#[test]
fn halves_reunite_only_with_their_own() {
    check(async {
        let (client, server) = tcp_pair().await;
        let ((client_in, client_out), (server_in, server_out)) =
            (client.into_split(), server.into_split());
        let tcp::ReuniteError(client_in, mut server_out) =
            client_in.reunite(server_out).unwrap_err();
        let mut client = client_in.reunite(client_out).unwrap();
        client.write_all(b"open").await.unwrap();
        assert_eq!(server_in.peek(&mut [0; 8]).await.unwrap(), 4);
        assert_eq!(server_in.try_read(&mut [0; 8]).unwrap(), 4);
        server_out.write_all(b"bye").await.unwrap();
        drop(server_out);
        assert_eq!(client.read_to_end(&mut Vec::new()).await.unwrap(), 3);
    });
}

#[test]
fn each_address_is_tried_in_turn() {
    check(async {
        let (listener, deaf) = (listener().await, TcpSocket::new_v4().unwrap());
        deaf.bind(ANY_PORT.parse().unwrap()).unwrap();
        let addresses = [deaf.local_addr().unwrap(), listener.local_addr().unwrap()];
        assert_eq!(
            TcpStream::connect(&addresses[..]).await.unwrap().peer_addr().unwrap(),
            addresses[1]
        );
        TcpListener::bind(&[addresses[1], ANY_PORT.parse().unwrap()][..]).await.unwrap();

        let socket = udp().await;
        let own = socket.local_addr().unwrap();
        let both = [(std::net::Ipv6Addr::LOCALHOST, own.port()).into(), own];
        assert_eq!(socket.send_to(b"x", &both[..]).await.unwrap(), 1);
    });
}

#[test]
fn datagrams_keep_their_bounds_and_senders() {
    check(async {
        let socket = udp().await;
        let own = socket.local_addr().unwrap();
        for datagram in [&b"long one"[..], b"", b"ab"] {
            socket.send(datagram).await.unwrap();
        }
        assert_eq!(socket.peek_sender().await.unwrap(), own);
        assert_eq!(socket.peek_from(&mut [0; 9]).await.unwrap(), (8, own));
        for size in [4, 0, 2] {
            assert_eq!(socket.recv(&mut [0; 4]).await.unwrap(), size);
        }

        // Windows reports a datagram that does not fit as an error.
        let mut start = [0; 4];
        socket.send(b"long one").await.unwrap();
        assert_eq!(socket.peek(&mut start).await.unwrap(), 4);
        assert_eq!(socket.peek_from(&mut start).await.unwrap(), (4, own));
        assert_eq!((socket.recv_from(&mut start).await.unwrap(), &start), ((4, own), b"long"));
    });
}

#[test]
#[cfg(unix)]
fn unix_datagrams_keep_their_senders() {
    check(async {
        let folder = tempfile::tempdir().unwrap();
        let [to, from] = ["to", "from"].map(|name| folder.path().join(name));
        let receiver = UnixDatagram::bind(&to).unwrap();
        UnixDatagram::bind(&from).unwrap().send_to(b"x", &to).await.unwrap();
        UnixDatagram::unbound().unwrap().send_to(b"x", &to).await.unwrap();
        assert_eq!(receiver.recv_from(&mut [0]).await.unwrap().1.as_pathname(), Some(&*from));
        assert!(receiver.recv_from(&mut [0]).await.unwrap().1.is_unnamed());
    });
}

#[test]
#[cfg(unix)]
fn a_blocking_descriptor_does_not_block_the_loop() {
    use std::io::Write;

    use phaseloop::io::{Async, Interest};

    check(async {
        let (ours, mut peer) = std_tcp_pair();
        let ours = TcpStream::from_std(ours).unwrap();
        let peek = || rustix::net::recv(&ours, &mut [0; 4], rustix::net::RecvFlags::PEEK);
        let wait = ours.async_io(Interest::READABLE, || Ok(peek()?.0));
        assert!(peek().is_err());
        assert_eq!(waited(wait, async { peer.write(b"ab") }).await.unwrap(), 2);

        let (reader, writer) = std::io::pipe().unwrap();
        let (mut reader, mut writer) = (Async::new(reader).unwrap(), Async::new(writer).unwrap());
        assert_eq!(waited(reader.read(&mut [0; 4]), writer.write(b"abc")).await.unwrap(), 3);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_named_pipe_waits_for_its_first_sender() {
    check(async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("fifo");
        rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
        let options = unix::pipe::OpenOptions::new();
        assert!(options.open_sender(&path).is_err());
        let mut receiver = options.open_receiver(&path).unwrap();
        let send = async { options.open_sender(&path).unwrap().write_all(b"hi").await };
        assert_eq!(waited(receiver.read_to_end(&mut Vec::new()), send).await.unwrap(), 2);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn abstract_names_and_credentials_come_through() {
    check(async {
        let name = format!("phaseloop-test-{}", std::process::id());
        let listener = UnixListener::bind(format!("\0{name}")).unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(address.as_abstract_name(), Some(name.as_bytes()));
        let peer = UnixStream::connect_addr(&address).await.unwrap().peer_cred().unwrap();
        assert_eq!(peer.uid(), rustix::process::geteuid().as_raw());
        assert_eq!(peer.pid(), Some(std::process::id() as i32));
        assert!(futures::FutureExt::now_or_never(listener.accept()).is_some());
    });
}
