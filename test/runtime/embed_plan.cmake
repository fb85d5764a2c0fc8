# Writes OUTPUT: the PTX file INPUT, with the text of the file PLAN as its launch plan.
file(READ ${INPUT} ptx)
file(READ ${PLAN} digits HEX)
file(SIZE ${PLAN} size)
string(REGEX REPLACE "(..)" "0x\\1, " bytes ${digits})
math(EXPR size "${size} + 1")
file(WRITE ${OUTPUT} "${ptx}\n.visible .global .align 1 .b8 tirx_plan[${size}] = {${bytes}0};\n")
