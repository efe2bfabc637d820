from olap._kernels.scalar import Kernel

split: Kernel
split_part: Kernel
outer_pieces: Kernel
tokens: Kernel
ngrams: Kernel
parse_path: Kernel
parse_dirname: Kernel
parse_dirpath: Kernel
parse_filename: Kernel
