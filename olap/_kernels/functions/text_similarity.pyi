from olap._kernels.scalar import Kernel

hamming: Kernel
levenshtein: Kernel
damerau_levenshtein: Kernel
jaccard: Kernel
jaro_similarity: Kernel
jaro_winkler_similarity: Kernel
MOST_PAIRS: int
