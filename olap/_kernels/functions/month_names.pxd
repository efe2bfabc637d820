# The English names of months and weekdays. The first three letters of each are its short name.
cdef extern from *:
    """
    static const char* const MONTH_NAMES[] = {
        "January", "February", "March", "April", "May", "June", "July", "August", "September",
        "October", "November", "December"};
    static const char* const DAY_NAMES[] = {
        "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};
    """
    const char* const* MONTH_NAMES
    const char* const* DAY_NAMES
