"""The instruction forms to record. The driver's compiler weeds out those that PTX lacks."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple


class Form(NamedTuple):
    """`pools` names the inputs of a, b and c. `result` is a float type whose NaNs are open."""

    pools: str
    result: str
    code: str


def expand(pattern: str) -> list[str]:
    """Every way to choose in `<a,b>`."""
    pieces = re.split("[<>]", pattern)
    choices = [piece.split(",") if at % 2 else [piece] for at, piece in enumerate(pieces)]
    return ["".join(chosen) for chosen in itertools.product(*choices)]


def width(ty: str) -> int:
    """The bits of the register that holds a type."""
    if ty[0] == "e":
        return 16
    return 32 if ty.endswith("x2") else max(16, int(re.sub(r"\D", "", ty)))


def pool(ty: str) -> str:
    return ty.removesuffix("x2") if "f" in ty else f"i{width(ty)}"


def each(types: str, *patterns: str, pools: str = "@ @ @") -> Iterator[Form]:
    """In a pattern, T is the type, # its width and % twice that. In `pools`, @ is its pool."""
    for ty, pattern in itertools.product(types.split(), patterns):
        for code in expand(pattern):
            code = code.replace("#", str(width(ty))).replace("%", str(2 * width(ty)))
            is_open = "f" in ty and not code.startswith(("set", "test", "slct", "copysign"))
            is_open &= ".NaN" not in code and ".relu" not in code
            yield Form(pools.replace("@", pool(ty)), ty if is_open else "-", code.replace("T", ty))


ONE, TWO, THREE = ".T d#,a#", ".T d#,a#,b#", ".T d#,a#,b#,c#"
INTEGERS, LONG, BITS = "u16 u32 u64 s16 s32 s64", "u32 u64 s32 s64", "b16 b32 b64"
HALVES = "f16 f16x2 bf16 bf16x2"
FLOATS = f"f32 f64 {HALVES}"
ROUND = "<,.rn,.rz,.rm,.rp>"
SIGN = "<.u32,.s32>"


def integers() -> Iterator[Form]:
    yield from each(
        f"{INTEGERS} u16x2 s16x2",
        "<add,sub><,.sat>" + TWO,
        "<min,max><,.relu>" + TWO,
        "<neg,abs>" + ONE,
        "<mul,mul24>.<lo,hi>" + TWO,
        "<mad,mad24>.<lo,hi,hi.sat>" + THREE,
        "sad" + THREE,
        "mul.wide.T d%,a#,b#",
        "mad.wide.T d%,a#,b#,c%",
        "setp.eq.T p,b#,0;@!p <div,rem>" + TWO,
    )
    carry = ";addc.u32 x32,0,0;setp.ne.u32 p,x32,0"
    borrow = ";subc.u32 x32,0,0;setp.ne.u32 p,x32,0"
    yield from each(
        LONG,
        "add.cc" + TWO + carry,
        "sub.cc" + TWO + borrow,
        "mad.<lo,hi>.cc" + THREE + carry,
        "add.cc.T d#,c#,c#;addc<,.cc>" + TWO + carry,
        "sub.cc.T d#,b#,c#;subc<,.cc>" + TWO + borrow,
        "add.cc.T d#,c#,c#;madc.<lo,hi><,.cc>" + THREE + carry,
    )
    yield from each(
        "u32",
        "add.cc" + TWO + borrow,
        "sub.cc" + TWO + carry,
        "add.cc.T d#,c#,c#;@r add.cc" + TWO + carry,
        f"<dp4a,dp2a.lo,dp2a.hi>{SIGN}{SIGN} d32,a32,b32,c32",
    )


def bits() -> Iterator[Form]:
    yield from each(BITS, "<and,or,xor>" + TWO, "<not,cnot,popc,clz,brev,mov>" + ONE)
    yield from each("b64", "<popc,clz>.T d32,a64")
    yield from each(LONG, "bfind<,.shiftamt>.T d32,a#")
    yield from each(
        f"{BITS} {INTEGERS}",
        "<shl,shr>.T d#,a#,<b32,0,5,32,70>",
        "bfe.T d#,a#,<b32,4>,<c32,8>",
        "bfi.T d#,a#,0x12345678,b32,c32",
        "szext.<clamp,wrap>.T d#,a#,b32",
        pools="@ count count",
    )
    yield from each("b32 b64", "bfi.T d#,a#,b#,<0,28>,<c32,8>", pools="@ @ count")
    yield from each("b32", "shf.<l,r>.<clamp,wrap>.T d32,a32,b32,<c32,7>", pools="@ @ count")
    yield from each("b32", "bmsk.<clamp,wrap>" + TWO, pools="count count count")
    yield from each(
        "b32",
        "and.T x32,b32,31;rem.s32 y32,c32,<3,33>;fns.T d32,a32,x32,y32",
        "prmt.T<,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16> d32,a32,b32,c32",
        "prmt.T d32,a32,b32,<0x3210,0x5410,0x0123,0x8880,0xf4a7>",
        "lop3.T d32,a32,b32,c32,<0,1,0x1b,0x6a,0x80,0x96,0xca,0xe8,0xf0,0xfe,0xff>",
        "lop3.<and,or>.T <d32,_>|p,a32,b32,c32,0x40,r",
        "mov.T d32,{a16,b16}",
        "mov.b64 d64,{a32,b32}",
        "mov.b64 d64,{a16,b16,c16,a16}",
        "mov.T {x16,y16},a32;mov.T d32,{y16,x16}",
        "mov.T {_,d16},a32",
        "mov.T {x8,y8,z8,w8},a32;mov.T d32,{w8,x8,z8,y8}",
        "setp.lt.u32 q,a32,b32;<and,or,xor>.pred p,q,r",
        "<not,mov>.pred p,r",
        "@<,!>r add.u32 d32,a32,b32",
    )
    yield from each("b64", "mov.T {x32,d32},a64", "mov.T {x16,_,y16,_},a64;mov.b32 d32,{x16,y16}")


def comparisons() -> Iterator[Form]:
    plain = "eq,ne,lt,le,gt,ge"
    unordered = "equ,neu,ltu,leu,gtu,geu,num,nan"
    yield from each(f"{INTEGERS} {BITS}", f"setp.<{plain},lo,ls,hi,hs>.T p|q,a#,b#")
    yield from each("f32 f64 f16x2 bf16x2", f"setp.<{plain},{unordered}><,.ftz>.T p|q,a#,b#")
    yield from each("f16 bf16", f"setp.<{plain},{unordered}><,.ftz>.T p,a#,b#")
    yield from each("s32 f32 f16x2", "setp.lt.<and,or,xor>.T p|q,a#,b#,<r,!r>")
    for to in f"u16 s16 u32 s32 f32 {HALVES}".split():
        ending = f".{to}.T d{width(to)},a#,b#"
        yield from each(f"s32 u64 {FLOATS}", "set.lt<,.ftz>" + ending, f"set.ne.xor{ending},!r")
    yield from each("b16 s32 u64 f32", "selp.T d#,a#,b#,r")
    yield from each("b16 s32 f64", "slct.T.s32 d#,a#,b#,c32", pools="@ @ i32")
    yield from each("b16 s32 f64", "slct<,.ftz>.T.f32 d#,a#,b#,c32", pools="@ @ f32")
    yield from each("f32 f64", "testp.<finite,infinite,number,notanumber,normal,subnormal>.T p,a#")


def floats() -> Iterator[Form]:
    yield from each(
        FLOATS,
        f"<add,sub,mul>{ROUND}<,.ftz><,.sat>" + TWO,
        "<fma,mad>.rn<,.ftz><,.sat,.relu>" + THREE,
        f"div<.full,.approx,{ROUND[2:]}<,.ftz>" + TWO,
        f"<rcp,sqrt><.approx,{ROUND[2:]}<,.ftz>" + ONE,
        "<rsqrt,sin,cos,lg2,ex2,tanh>.approx<,.ftz>" + ONE,
        "<neg,abs><,.ftz>" + ONE,
        "<min,max><,.ftz><,.NaN><,.xorsign.abs>" + TWO,
        "copysign" + TWO,
    )
    yield from each("f32 f64", "<fma,mad>.<rz,rm,rp><,.ftz><,.sat>" + THREE)
    # The error of a product, where the addend cancels nearly all of it.
    yield from each("f32 f64", f"mul.rn{TWO};neg.T c#,d#;fma{ROUND}" + THREE)


def conversions() -> Iterator[Form]:
    whole = f"u8 s8 {INTEGERS}"
    scalars = "f16 bf16 f32 f64"
    for to in whole.split():
        ending = f".{to}.T d{width(to)},a#"
        yield from each(whole, "cvt<,.sat>" + ending)
        yield from each("u32 s8", f"cvt.{to}.T d64,a64", pools="i64 i64 i64")
        found = [
            *each(scalars, "cvt.<rni,rzi,rmi,rpi>" + ending),
            *each("f32", "cvt.rpi<.ftz,.sat>" + ending),
            *each("f32 f64", f"cvt.rzi.{to}.T d64,a#"),
        ]
        yield from (form._replace(result="-") for form in found)
    for to in f"{FLOATS} tf32 e4m3x2 e5m2x2".split():
        ending = f".{to}.T d{width(to)},a#"
        found = [
            *each(whole, f"cvt{ROUND}" + ending),
            *each("s32", "cvt.rn<.ftz,.sat>" + ending),
            *each(scalars, f"cvt{ROUND}<,.ftz><,.sat>" + ending),
            *each(scalars, "cvt.<rni,rzi,rmi,rpi><,.ftz,.sat>" + ending),
            *each("f32", "cvt.<rn,rz,rna><.relu,.satfinite,.relu.satfinite>" + ending),
            *each("f32", "cvt.rna" + ending, f"cvt.<rn,rz><,.relu><,.satfinite>{ending},b#"),
            *each("f16x2 e4m3x2 e5m2x2", "cvt.rn<,.satfinite><,.relu>" + ending),
        ]
        result = {"tf32": "f32", "e4m3x2": "-", "e5m2x2": "-"}.get(to, to)
        yield from (form._replace(result=result) for form in found)
    yield from each(
        "s32",
        "cvt.pack.sat.<u16,s16>" + TWO,
        "cvt.pack.sat.<u8,s8,u4,s4,u2,s2>.T.b32 d32,a32,b32,c32",
    )


def video() -> Iterator[Form]:
    signs = "<.u32.u32.u32,.s32.s32.s32,.s32.u32.s32,.u32.s32.u32>"
    scalar = "<vadd,vsub,vabsdiff,vmin,vmax>" + signs
    yield from each(
        "b32",
        scalar + " d32,a32,b32",
        scalar + ".add d32,a32.b1,b32.h1,c32",
        "<vadd,vsub,vabsdiff,vmin,vmax>.s32<.s32,.u32>.s32.sat d32,a32,b32",
        "<vadd,vsub>.s32<.s32,.u32>.s32.sat.add d32,a32,b32,c32",
        "<vadd,vsub>" + signs + " d32.<b2,h0>,a32.h0,b32.b3,c32",
        f"vset{SIGN}{SIGN}.<eq,lt,ge> d32,a32,b32",
        "vset.s32.u32.<ne,le,gt>.add d32,a32.b0,b32.h1,c32",
        "vset.s32.s32.lt d32.b1,a32,b32,c32",
        f"vmad{signs}<,.po> d32,a32,b32,c32",
        f"vmad{signs} d32,<-a32.h0,a32.b1>,b32.h1,<c32,-c32>",
        f"<vadd,vsub,vavrg,vabsdiff,vmin,vmax><2,4>{signs}<,.sat,.add> d32,a32,b32,c32",
        f"vset<2,4>{SIGN}{SIGN}.<eq,lt,ge><,.add> d32,a32,b32,c32",
        "<vsub2.s32,vmax2.u32>.s32.u32<,.sat,.add> d32.<h0,h1>,a32.h21,b32.h03,c32",
        "<vsub4.s32,vmax4.u32>.s32.u32<,.sat,.add> d32.<b0,b31>,a32.b7250,b32.b1643,c32",
        "vset4.s32.u32.gt<,.add> d32.b20,a32.b7250,b32.b1643,c32",
    )
    shift = f"<vshl,vshr>{SIGN}{SIGN}.u32"
    yield from each(
        "b32",
        shift + ".<clamp,wrap> d32,a32,b32",
        f"vshr.s32{SIGN}.u32.sat.<clamp,wrap> d32,a32,b32",
        shift + ".clamp.add d32,a32,b32,c32",
        pools="@ count @",
    )


def all_forms() -> list[Form]:
    groups = [integers(), bits(), comparisons(), floats(), conversions(), video()]
    return list(dict.fromkeys(itertools.chain(*groups)))
