from olap._kernels.scalar import Kernel

pack_list: Kernel
concat_lists: Kernel
list_length: Kernel
element: Kernel
has_element: Kernel
pack_struct: Kernel
field: Kernel
pack_map: Kernel
cast_map: Kernel
look_up: Kernel
