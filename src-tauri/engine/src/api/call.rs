//! Declaring calls as data.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;

/// A request that a `Host` can answer. The request and its reply can both be sent as JSON.
pub trait Call<Host>: Serialize + DeserializeOwned {
    const NAME: &str;

    type Reply: Serialize + DeserializeOwned;

    /// This future may block, so the app runs it on a thread of its own.
    fn run(self, host: &Host) -> impl Future<Output = Result<Self::Reply>>;
}

/// A call that knows which machines it is for. `routes/` has this for each call of the engine.
pub trait Routed<Host>: Call<Host> {
    fn route(self, host: &Host) -> impl Future<Output = Result<Self::Reply>>;
}

/// Declares a group of calls. Each entry has the form:
///
/// `name(RequestType { parameters }) -> ReplyType = body;`
///
/// Each entry becomes a struct that implements [`Call`]. The group becomes an enum of those
/// structs, which is read from `{"call": name, "params": {...}}`. A caller that may send only that
/// enum can make only that group's calls.
#[macro_export]
macro_rules! calls {
    (
        $(#[$group_doc:meta])*
        enum $group:ident for $host:ident: $host_type:ty;
        $(
            $(#[doc = $doc:literal])*
            $name:ident($request:ident { $($parameter:ident: $parameter_type:ty),* $(,)? }) -> $reply:ty
                = $body:expr;
        )*
    ) => {
        $(
            $(#[doc = $doc])*
            #[derive(Debug, serde::Serialize, serde::Deserialize)]
            #[serde(deny_unknown_fields)]
            pub struct $request { $(pub $parameter: $parameter_type),* }

            impl $crate::api::Call<$host_type> for $request {
                const NAME: &str = stringify!($name);

                type Reply = $reply;

                #[allow(unused_variables, reason = "some calls need nothing from their host")]
                fn run(self, $host: &$host_type) -> impl Future<Output = $crate::Result<$reply>> {
                    let $request { $($parameter),* } = self;
                    // On the heap, since each layer of a route would copy it on a small stack.
                    Box::pin(async move { Ok($body) })
                }
            }
        )*

        $(#[$group_doc])*
        #[derive(Debug, serde::Serialize, serde::Deserialize)]
        #[serde(tag = "call", content = "params")]
        #[allow(non_camel_case_types, reason = "each variant is the call's name in JSON")]
        pub enum $group { $($name($request)),* }

        impl $group {
            /// Hands the call to its host's `call`, and returns the reply as JSON.
            pub async fn run(self, host: &$host_type) -> $crate::Result<serde_json::Value> {
                Ok(match self { $($group::$name(request) => serde_json::json!(host.call(request).await?)),* })
            }

            /// Adds each call of the group to a TypeScript client.
            pub fn describe(client: &mut $crate::api::typescript::Client) {
                $(
                    let parameters = vec![$((stringify!($parameter), client.type_of::<$parameter_type>())),*];
                    let reply = client.type_of::<$reply>();
                    client.add_call(stringify!($name), &[$($doc),*], &parameters, &reply);
                )*
            }
        }
    };
}
