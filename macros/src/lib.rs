//! The macros of warpsafe's kernel language. Use them through the `warpsafe` crate.
//!
//! Each keeps the user's code as it is, so that rustc checks it as plain Rust, and writes a *twin*
//! that builds the kernel when it runs.

mod bounds;
mod derive;
mod device_fn;
mod groups;
mod kernel;
mod op;
mod original;
mod precompiled;
mod twin;
mod types;

use proc_macro::TokenStream;

fn finish(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}

fn reject<T>(what: impl quote::ToTokens, advice: &str) -> syn::Result<T> {
    Err(syn::Error::new_spanned(what, advice))
}

/// The options that the attributes do take are the library's own.
fn no_options(span: proc_macro2::Span) -> syn::Error {
    syn::Error::new(span, "this attribute takes no options")
}

/// Makes a function into a kernel, which every thread of a grid runs.
///
/// The first parameter is the `Thread`. The host leaves it out, passes device memory for the
/// slices, and gets a `Launch`:
///
/// | The kernel takes | The host passes |
/// |---|---|
/// | `&[T]` | `&vector` or `vector.slice(..)` |
/// | `&mut [T]`, `&[Atomic<T>]` | `&mut vector` or `vector.slice_mut(..)` |
/// | an `Element` | the value |
/// | a struct with `#[derive(Borrowing)]`, as `Mesh<'_>` | a `MeshArg` |
/// | `Const(x): Const<T>` | `Const(value)`, which is compiled in |
/// | `impl Fn(A) -> B` | a closure or an `op!` |
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    let precompiled = (!options.is_empty()).then(|| syn::parse(options)).transpose();
    finish(precompiled.and_then(|it| kernel::expand(it, syn::parse(item)?)))
}

/// Lets kernels call a function, or the functions of an `impl` block or a trait.
///
/// The host can still call them. In a kernel every call is inlined. A trait that has this needs it
/// on each of its `impl`s too. It also goes on an `impl` of an operator, `Index`, a comparison,
/// `From`, `Iterator`, `Sum` or `Product`.
#[proc_macro_attribute]
pub fn device_fn(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(syn::parse(options).and_then(|mode| device_fn::expand(mode, syn::parse(item)?)))
}

/// Gives a closure the whole kernel language: `op!(|x| if x > limit { limit } else { x })`.
///
/// It may read host values and device vectors from its surroundings. They become arguments of the
/// launch, so new values compile no new kernel. `op!(name)` makes such a closure of a
/// `#[device_fn]`.
#[proc_macro]
pub fn op(closure: TokenStream) -> TokenStream {
    finish(op::expand(closure.into()))
}

/// Lets a `Copy` struct or enum of elements live on a device.
///
/// A kernel also gets the `PartialEq`, `PartialOrd` and `Ord` that are derived in the same list or
/// below it. A device can give the fields any values, private ones too, so the type must have no
/// invariant that unsafe code relies on.
#[proc_macro_derive(Element)]
pub fn derive_element(item: TokenStream) -> TokenStream {
    finish(syn::parse(item).and_then(|item| derive::element(&item, &derive::listed_beside(&item))))
}

/// Lets device code use a struct or an enum that holds references or slices.
///
/// If the fields of a struct `Mesh` are slices, elements and other such structs, a kernel can take a
/// `Mesh<'_>`. The host passes a `MeshArg`, which has the same fields, with device memory for the slices.
#[proc_macro_derive(Borrowing)]
pub fn derive_borrowing(item: TokenStream) -> TokenStream {
    finish(
        syn::parse(item).and_then(|item| derive::borrowing(&item, &derive::listed_beside(&item))),
    )
}

/// Puts the first word in front of the name of each function after it.
#[doc(hidden)]
#[proc_macro]
pub fn prefixed(tokens: TokenStream) -> TokenStream {
    let mut tokens = tokens.into_iter();
    let (prefix, mut is_name) = (tokens.next().map(|it| it.to_string()).unwrap_or_default(), false);
    let rename = |token: proc_macro::TokenTree| match std::mem::replace(
        &mut is_name,
        token.to_string() == "fn",
    ) {
        true => proc_macro::Ident::new(&format!("{prefix}{token}"), token.span()).into(),
        false => token,
    };
    tokens.map(rename).collect()
}
