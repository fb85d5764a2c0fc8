// The least that calls the installed compiler.
#include <stdio.h>
#include <tirx/compiler.h>

int main(void) {
  static const char source[] = "func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {\n"
                               "  %y = arith.negf %x : tensor<8xf32>\n"
                               "  return %y : tensor<8xf32>\n"
                               "}\n";
  const char *flags[] = {"--emit=tile"};
  tirx_compilation *compilation = tirx_compile("f.mlir", source, sizeof source - 1, 1, flags);
  const char *output = tirx_compilation_output(compilation, NULL);
  puts(output ? output : tirx_compilation_diagnostics(compilation));
  tirx_compilation_destroy(compilation);
  return !output;
}
