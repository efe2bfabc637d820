from olap._kernels.scalar import Kernel

hamming: Kernel
levenshtein: Kernel
damerau_levenshtein: Kernel
jaccard: Kernel
jaro_similarity: Kernel
jaro_winkler_similarity: Kernel
optimal_alignment: Kernel
jaro_with_half_swaps: Kernel
jaro_winkler_with_half_swaps: Kernel
MOST_PAIRS: int
