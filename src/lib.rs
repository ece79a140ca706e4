//! A single-threaded async executor that runs futures in the order of Node's event loop.
