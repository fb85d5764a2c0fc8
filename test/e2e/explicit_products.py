"""Writes one product in the ways that an author might, stating more or less of it."""

from dataclasses import dataclass

HEAD = """
!matrix = memref<?x?xbf16, strided<[?, ?], offset: ?>>
!a_ring = memref<3x128x64xbf16, #tile.space<shared>>
!b_ring = memref<3x64x64xbf16, #tile.space<shared>>
!a_tile = memref<128x64xbf16, #tile.space<shared>>
!b_tile = memref<64x64xbf16, #tile.space<shared>>
!sums = memref<128x64xf32, #tile.space<tensor>>
!sum = tensor<128x64xf32>
!out = tensor<128x64xbf16>
func.func @product(%a: !matrix, %b: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %true = arith.constant true
  %zero = arith.constant dense<0.0> : !sum
  %m = memref.dim %a, %c0 : !matrix
  %k = memref.dim %a, %c1 : !matrix
  %n = memref.dim %b, %c1 : !matrix
  %c = tile.result(%m, %n) : !matrix
  %blocks = arith.ceildivui %m, %c128 : index
  tile.launch "product" grid %blocks WARPS {
    %block = tile.program_id
    %row = arith.muli %block, %c128 : index
    %a_ring = tile.alloc "a" : !a_ring
    %b_ring = tile.alloc "b" : !b_ring
    %staging = tile.alloc "staging" : !a_tile
"""
VIEWS = """
    %x{side} = tile.view %a_ring[%{side}, %c0, %c0] : !a_ring -> !a_tile
    %y{side} = tile.view %b_ring[%{side}, %c0, %c0] : !b_ring -> !b_tile
"""
STORES = {
    "store": "tile.store %narrow, %c[%row, %j] : !out, !matrix",
    "plain": "tile.write %narrow, %staging : !out, !a_tile\n"
    "tile.copy_out %staging to %c[%row, %j] : !a_tile -> !matrix",
    "tma": "tile.write %narrow, %staging : !out, !a_tile\n"
    "tile.copy_out tma %staging to %c[%row, %j] : !a_tile -> !matrix",
    "awaited": "tile.write %narrow, %staging : !out, !a_tile\n"
    "tile.copy_out %staging to %c[%row, %j] : !a_tile -> !matrix\n"
    "async_barrier.wait_stores pending 0 scope role",
}
LOAD_WARPS, COMPUTE_WARPS = 2, 4


@dataclass
class Product:
    order: str  # What orders the copies and the products: channel, mbarriers or nothing.
    agent: str  # That copies: tma, cp_async or threads.
    has_roles: bool
    store: str
    into: bool = False  # Whether the accumulator is a stated buffer in tensor memory.

    def __str__(self):
        team = "roles" if self.has_roles else "together"
        return f"{self.order}-{self.agent}-{team}-{self.store}{'-into' * self.into}"

    def declarations(self):
        if self.order == "channel":
            return "%ring = async_barrier.channel depth 3 [%a_ring, %b_ring] : !a_ring, !b_ring\n"
        if self.order == "nothing":
            return ""
        warps = LOAD_WARPS if self.has_roles else COMPUTE_WARPS
        arrivals = {"tma": 1, "threads": warps, "cp_async": 32 * warps}[self.agent]
        return f"""
    %full = async_barrier.mbarriers "full" size 3 arrivals {arrivals}
    %empty = async_barrier.mbarriers "empty" size 3 arrivals {1 if self.into else COMPUTE_WARPS}
    %filling = async_barrier.cursor depth 3
    %draining = async_barrier.cursor depth 3
    %done = async_barrier.mbarriers "done" size 1 arrivals 1
    %finishing = async_barrier.cursor depth 1
"""

    def fill(self):
        dispatch = signal = types = end = ""
        if self.order == "channel":
            start = "%in = async_barrier.acquire %ring"
            end = f"async_barrier.commit %ring[%in] by {self.agent}"
        elif self.order == "nothing":
            start = "%in = arith.constant 1 : index"
            dispatch = self.agent.replace("threads", "plain")
        else:
            leader = "leader" * (self.agent == "tma")
            start = f"""%in, %round = async_barrier.next %filling
    %before = arith.xori %round, %true : i1
    async_barrier.wait_parity %empty[%in], %before {leader}
"""
            if self.agent == "tma":
                start += "async_barrier.arrive %full[%in] by tma bytes 24576"
                signal, types = "signal %full[%in]", ", !async_barrier.mbarriers"
            else:
                end = f"async_barrier.arrive %full[%in] by {self.agent}"
        return f"""{start}{VIEWS.format(side="in")}
    tile.copy_in {dispatch} %a[%row, %p] to %xin {signal} : !matrix -> !a_tile{types}
    tile.copy_in {dispatch} %b[%p, %j] to %yin {signal} : !matrix -> !b_tile{types}
    {end}
"""

    def drain(self):
        agent = "mma" if self.into else "threads"
        start, end = {
            "channel": (
                "%at = async_barrier.wait %ring",
                f"async_barrier.release %ring[%at] by {agent}",
            ),
            "mbarriers": (
                "%at, %parity = async_barrier.next %draining\n"
                f"async_barrier.wait_parity %full[%at], %parity {'leader' * self.into}",
                f"async_barrier.arrive %empty[%at] by {agent}",
            ),
            "nothing": ("%at = arith.constant 1 : index", ""),
        }[self.order]
        product = "%next = tile.mma %xat, %yat, %partial : !a_tile, !b_tile -> !sum"
        if self.into:
            product = """%has_begun = arith.cmpi ne, %p, %c0 : index
    tile.mma_into %xat, %yat, %sums accumulate %has_begun : !a_tile, !b_tile, !sums"""
        return f"{start}{VIEWS.format(side='at')}{product}\n{end}\n"

    def compute(self, step):
        loop = f"""%sum = scf.for %p = %c0 to %k step %c64 iter_args(%partial = %zero) -> !sum {{
    {step} scf.yield %next : !sum }}"""
        if self.into:
            finish = (
                (self.order == "mbarriers")
                * """%last, %phase = async_barrier.next %finishing
    async_barrier.arrive %done[%last] by mma
    async_barrier.wait_parity %done[%last], %phase"""
            )
            loop = f"""%sums = tile.alloc "sums" : !sums
    scf.for %p = %c0 to %k step %c64 {{ {step} }}
    {finish}
    %sum = tile.read %sums : !sums -> !sum"""
        return f"""scf.for %j = %c0 to %n step %c64 {{ {loop}
    %narrow = arith.truncf %sum : !sum to !out
    {STORES[self.store]}
    }}"""

    def text(self):
        if not self.has_roles:
            body = self.compute(self.fill() + self.drain())
        elif self.order == "nothing":
            body = f"""async_barrier.role "all" first_warp 4 warps {COMPUTE_WARPS} {{
    {self.compute(self.fill() + self.drain())} }}"""
        else:
            body = f"""async_barrier.role "load" warps {LOAD_WARPS} {{
    scf.for %j = %c0 to %n step %c64 {{ scf.for %p = %c0 to %k step %c64 {{ {self.fill()} }} }} }}
    async_barrier.role "compute" warps {COMPUTE_WARPS} {{ {self.compute(self.drain())} }}"""
        # Raw arrival counts depend on the warps, so those cannot be left open.
        is_counted = self.order == "mbarriers" and not self.has_roles
        head = HEAD.replace("WARPS", f"warps {COMPUTE_WARPS}" * is_counted)
        return f"{head}{self.declarations()}{body}\n  }}\n  return %c : !matrix\n}}\n"
