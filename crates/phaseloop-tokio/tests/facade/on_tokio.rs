//! With the feature off, nothing stands between a program and tokio.

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn the_attribute_starts_a_real_runtime_and_the_types_are_the_same() {
    assert_eq!(real_tokio::runtime::Handle::current().metrics().num_workers(), 3);
    let sleep: real_tokio::time::Sleep = tokio::time::sleep(tokio::time::Duration::ZERO);
    let task: real_tokio::task::JoinHandle<()> = tokio::spawn(sleep);
    task.await.unwrap();
    let _: real_tokio::net::TcpListener =
        tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
}
