//! What the public types of several channels have in common.

/// Implements `Display` and `Error` for an error type, given the text for each of its patterns.
macro_rules! error_text {
    ($name:ident $(<$t:ident $(: $bound:path)?>)? { $($pattern:pat => $text:literal),* $(,)? }) => {
        impl$(<$t>)? std::fmt::Display for $name$(<$t>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self { $($pattern => write!(f, $text),)* }
            }
        }

        impl$(<$t $(: $bound)?>)? std::error::Error for $name$(<$t>)? {}
    };
}

/// Implements `Debug` as the type's name alone, which asks nothing of its parameters.
macro_rules! debug_by_name {
    ($($name:ident $(<$($parameter:tt),*>)?),*) => {$(
        impl$(<$($parameter),*>)? std::fmt::Debug for $name$(<$($parameter),*>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

/// Defines the methods that count senders, for a handle whose first field is its channel.
macro_rules! sender_counts {
    ($strong:ident, $weak:ident) => {
        /// How many senders keep the channel open.
        pub fn $strong(&self) -> usize {
            self.0.senders.get()
        }

        /// How many weak senders there are.
        pub fn $weak(&self) -> usize {
            self.0.weak_senders.get()
        }
    };
}

/// Implements a weak sender. `$strong::of` makes and counts a sender for a channel.
macro_rules! weak_sender {
    ($weak:ident of $strong:ident) => {
        impl<T> $weak<T> {
            fn of(channel: &Rc<Channel<T>>) -> Self {
                channel.weak_senders.update(|count| count + 1);
                Self(channel.clone())
            }

            /// A sender, unless all of them have gone.
            #[must_use]
            pub fn upgrade(&self) -> Option<$strong<T>> {
                (self.strong_count() > 0).then(|| $strong::of(&self.0))
            }

            sender_counts!(strong_count, weak_count);
        }

        impl<T> Clone for $weak<T> {
            fn clone(&self) -> Self {
                Self::of(&self.0)
            }
        }

        impl<T> Drop for $weak<T> {
            fn drop(&mut self) {
                self.0.weak_senders.update(|count| count - 1);
            }
        }

        debug_by_name!($weak<T>);
    };
}
