//! Sockets for the runtimes whose reads and writes borrow a buffer.

/// Implements `Net` with whichever sockets and I/O extension traits are in scope. `accepted`
/// picks the stream out of what `accept` returns, and `bind` is for where binding is asynchronous.
macro_rules! borrowing_net {
    ($runtime:ty, accepted: $stream_of:expr $(, bind: .$await:tt)?) => {
        impl Net for $runtime {
            type Listener = TcpListener;
            type Stream = TcpStream;
            type Udp = UdpSocket;

            async fn listen(address: SocketAddr) -> (TcpListener, SocketAddr) {
                with_address(TcpListener::bind(address)$(.$await)?, TcpListener::local_addr)
            }

            async fn accept(listener: &TcpListener) -> TcpStream {
                listener.accept().await.map($stream_of).unwrap()
            }

            async fn connect(address: SocketAddr) -> TcpStream {
                TcpStream::connect(address).await.unwrap()
            }

            fn set_nodelay(stream: &TcpStream) {
                stream.set_nodelay(true).unwrap();
            }

            async fn read(stream: &mut TcpStream, mut buffer: Buffer) -> (usize, Buffer) {
                (stream.read(&mut buffer).await.unwrap(), buffer)
            }

            async fn write_all(stream: &mut TcpStream, buffer: Buffer) -> Buffer {
                stream.write_all(&buffer).await.unwrap();
                buffer
            }

            async fn bind_udp(address: SocketAddr) -> (UdpSocket, SocketAddr) {
                with_address(UdpSocket::bind(address)$(.$await)?, UdpSocket::local_addr)
            }

            async fn send_to(socket: &UdpSocket, buffer: Buffer, target: SocketAddr) -> Buffer {
                socket.send_to(&buffer, target).await.unwrap();
                buffer
            }

            async fn receive(socket: &UdpSocket, mut buffer: Buffer) -> Buffer {
                socket.recv_from(&mut buffer).await.unwrap();
                buffer
            }
        }
    };
}
