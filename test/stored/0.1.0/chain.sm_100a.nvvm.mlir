module attributes {tile.target = "sm_100a", tile.version = 1 : i64} {
  llvm.mlir.global external constant @tirx_plan("tirx-plan 3\0Atarget sm_100a\0Aentry \22chain\22\0Akernel chain_0 block [128 1 1] cluster [1 1 1] shared 0 waits\0Akernel chain_1 block [128 1 1] cluster [1 1 1] shared 0 waits\0Abuffer %arg0 i32 [?]\0A%1 = mul 4 %arg0.size0\0A%workspace0 = workspace %1\0Aresult %result0 i32 [%arg0.size0]\0A%2 = gt %arg0.size0 0\0A%3 = select %2 %arg0.size0 0\0A%4 = add %3 31\0A%5 = gt %4 -1\0A%6 = div %4 %5\0A%7 = div %6 32\0A%8 = xor %7 -9223372036854775808\0A%9 = xor 2147483647 -9223372036854775808\0A%10 = le %8 %9\0Acheck %10 \22a kernel may have at most 2^31 - 1 tiles\22\0A%11 = lt %arg0.size0 2147483648\0A%12 = and %2 %11\0A%13 = and %arg0.size0 3\0A%14 = eq %13 0\0A%15 = and %12 %14\0A%16 = eq %arg0.size0 1\0A%17 = and %arg0.address 15\0A%18 = eq %17 0\0A%19 = and %15 %18\0A%20 = and %workspace0 15\0A%21 = eq %20 0\0A%22 = and %15 %21\0A%23 = and %19 %22\0Aif %23\0A  launch chain_0 grid [%7 1 1] parameters [b64 %arg0.address b64 %arg0.size0 b64 %workspace0 b64 %arg0.size0]\0Aelse\0A  launch chain_0 grid [%7 1 1] parameters [b64 %arg0.address b64 %arg0.size0 b64 %workspace0 b64 %arg0.size0]\0Aend\0Acheck %10 \22a kernel may have at most 2^31 - 1 tiles\22\0A%24 = and %result0.address 15\0A%25 = eq %24 0\0A%26 = and %15 %25\0A%27 = and %23 %26\0Aif %27\0A  launch chain_1 grid [%7 1 1] parameters [b64 %arg0.address b64 %arg0.size0 b64 %workspace0 b64 %arg0.size0 b64 %result0.address b64 %arg0.size0]\0Aelse\0A  launch chain_1 grid [%7 1 1] parameters [b64 %arg0.address b64 %arg0.size0 b64 %workspace0 b64 %arg0.size0 b64 %result0.address b64 %arg0.size0]\0Aend\0A") {addr_space = 1 : i32}
  llvm.mlir.global external @tirx_shared() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
  llvm.func @chain_0(%arg0: i64, %arg1: i64, %arg2: i64, %arg3: i64) attributes {nvvm.kernel, nvvm.reqntid = array<i32: 128>} {
    %0 = nvvm.read.ptx.sreg.tid.x : i32
    %1 = llvm.mlir.constant(32 : i32) : i32
    %2 = llvm.urem %0, %1 : i32
    %3 = llvm.udiv %0, %1 : i32
    %4 = llvm.mlir.constant(-1 : i32) : i32
    %5 = llvm.mlir.constant(0 : i32) : i32
    %6 = llvm.mlir.constant(31 : i32) : i32
    %7 = nvvm.shfl.sync  idx %4, %3, %5, %6 : i32 -> i32
    %8 = llvm.mlir.constant(32 : index) : i64
    %9 = nvvm.read.ptx.sreg.ctaid.x : i32
    %10 = llvm.zext %9 : i32 to i64
    %11 = llvm.trunc %10 : i64 to i32
    %12 = llvm.zext %11 : i32 to i64
    %13 = llvm.mul %12, %8 : i64
    llvm.inline_asm has_side_effects "griddepcontrol.wait;", "~{memory}"  : () -> ()
    %14 = llvm.urem %2, %1 : i32
    %15 = llvm.sext %14 : i32 to i64
    %16 = llvm.add %13, %15 : i64
    %17 = llvm.icmp "ult" %16, %arg1 : i64
    %18 = llvm.mlir.constant(4 : index) : i64
    %19 = llvm.mul %16, %18 : i64
    %20 = llvm.add %arg0, %19 : i64
    %21 = llvm.inline_asm has_side_effects "@$2 ld.global.b32 $0, [$1];", "=r,l,b,0,~{memory}" %20, %17, %5 : (i64, i1, i32) -> i32
    %22 = llvm.mul %21, %21 : i32
    %23 = llvm.mlir.constant(4 : i32) : i32
    %24 = llvm.urem %7, %23 : i32
    %25 = llvm.icmp "eq" %24, %5 : i32
    %26 = llvm.icmp "ult" %16, %arg3 : i64
    %27 = llvm.add %arg2, %19 : i64
    %28 = llvm.and %26, %25 : i1
    llvm.inline_asm has_side_effects "@$2 st.global.b32 [$1], $0;", "r,l,b,~{memory}" %22, %27, %28 : (i32, i64, i1) -> ()
    llvm.return
  }
  llvm.func @chain_1(%arg0: i64, %arg1: i64, %arg2: i64, %arg3: i64, %arg4: i64, %arg5: i64) attributes {nvvm.kernel, nvvm.reqntid = array<i32: 128>} {
    %0 = nvvm.read.ptx.sreg.tid.x : i32
    %1 = llvm.mlir.constant(32 : i32) : i32
    %2 = llvm.urem %0, %1 : i32
    %3 = llvm.udiv %0, %1 : i32
    %4 = llvm.mlir.constant(-1 : i32) : i32
    %5 = llvm.mlir.constant(0 : i32) : i32
    %6 = llvm.mlir.constant(31 : i32) : i32
    %7 = nvvm.shfl.sync  idx %4, %3, %5, %6 : i32 -> i32
    %8 = llvm.mlir.constant(32 : index) : i64
    %9 = nvvm.read.ptx.sreg.ctaid.x : i32
    %10 = llvm.zext %9 : i32 to i64
    %11 = llvm.trunc %10 : i64 to i32
    %12 = llvm.zext %11 : i32 to i64
    %13 = llvm.mul %12, %8 : i64
    llvm.inline_asm has_side_effects "griddepcontrol.wait;", "~{memory}"  : () -> ()
    %14 = llvm.urem %2, %1 : i32
    %15 = llvm.sext %14 : i32 to i64
    %16 = llvm.add %13, %15 : i64
    %17 = llvm.icmp "ult" %16, %arg1 : i64
    %18 = llvm.mlir.constant(4 : index) : i64
    %19 = llvm.mul %16, %18 : i64
    %20 = llvm.add %arg0, %19 : i64
    %21 = llvm.inline_asm has_side_effects "@$2 ld.global.b32 $0, [$1];", "=r,l,b,0,~{memory}" %20, %17, %5 : (i64, i1, i32) -> i32
    %22 = llvm.icmp "ult" %16, %arg3 : i64
    %23 = llvm.add %arg2, %19 : i64
    %24 = llvm.inline_asm has_side_effects "@$2 ld.global.b32 $0, [$1];", "=r,l,b,0,~{memory}" %23, %22, %5 : (i64, i1, i32) -> i32
    %25 = llvm.sub %24, %21 : i32
    %26 = llvm.mlir.constant(4 : i32) : i32
    %27 = llvm.urem %7, %26 : i32
    %28 = llvm.icmp "eq" %27, %5 : i32
    %29 = llvm.icmp "ult" %16, %arg5 : i64
    %30 = llvm.add %arg4, %19 : i64
    %31 = llvm.and %29, %28 : i1
    llvm.inline_asm has_side_effects "@$2 st.global.b32 [$1], $0;", "r,l,b,~{memory}" %25, %30, %31 : (i32, i64, i1) -> ()
    llvm.return
  }
}

