//! The macros of warpsafe's kernel language. Use them through the `warpsafe` crate.
//!
//! Each keeps the user's code as it is, so that rustc checks it as plain Rust, and writes a *twin*
//! that builds the kernel when it runs.

mod device_fn;
mod element;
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
/// | `Const(x): Const<T>` | `Const(value)`, which is compiled in |
/// | `impl Fn(A) -> B` | a closure or an `op!` |
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    let precompiled = (!options.is_empty()).then(|| syn::parse(options)).transpose();
    finish(precompiled.and_then(|it| kernel::expand(it, syn::parse(item)?)))
}

/// Lets kernels call a function, or the functions of one `impl` block of a type.
///
/// The host can still call it. In a kernel every call is inlined.
#[proc_macro_attribute]
pub fn device_fn(options: TokenStream, item: TokenStream) -> TokenStream {
    let is_builtin =
        syn::parse::<Option<device_fn::builtin>>(options).map_err(|it| no_options(it.span()));
    finish(is_builtin.and_then(|it| device_fn::expand(it.is_some(), syn::parse(item)?)))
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

/// Lets a `Copy` struct of elements live on a device.
///
/// A device can give the fields any values, private ones too, so the struct must have no invariant
/// that unsafe code relies on.
#[proc_macro_derive(Element)]
pub fn derive_element(item: TokenStream) -> TokenStream {
    finish(syn::parse(item).and_then(element::expand))
}
