"""The names that each module declares. Made by `python -m olap.functions.indexing`.

That keeps the order of the modules, which breaks ties between their overloads of one name.
"""

FAMILIES = {
    "higher_order": """
        apply array_apply array_filter array_reduce array_transform filter invoke list_accumulate
        list_apply list_filter list_reduce list_transform reduce try
    """,
    "nested.lists": """
        + array_append array_cat array_concat array_prepend array_push_back array_push_front
        array_resize array_value array_zip arrayconcat arraypushback arraypushfront flatten
        generate_series list_append list_cat list_concat list_pack list_prepend list_resize
        list_value list_zip range repeat
    """,
    "nested.arithmetic": """
        array_cosine_distance array_cosine_similarity array_cross_product array_distance
        array_dot_product array_inner_product array_negative_dot_product
        array_negative_inner_product list_cosine_distance list_cosine_similarity list_distance
        list_dot_product list_inner_product list_negative_dot_product list_negative_inner_product
    """,
    "nested.structs": """
        contains row struct_concat struct_contains struct_extract struct_extract_at struct_has
        struct_indexof struct_insert struct_keys struct_merge struct_pack struct_position
        struct_update struct_values tuple
    """,
    "nested.maps": """
        contains element_at map map_concat map_contains map_contains_entry map_contains_value
        map_entries map_extract map_extract_value map_from_entries map_keys map_values mapentries
        mapkeys mapvalues switch
    """,
    "comparison": """
        != < <= <> = == > >= greatest hash in is_distinct_from is_not_distinct_from is_not_null
        is_null least not order_key
    """,
    "nested.search": """
        array_contains array_distinct array_grade_up array_has array_has_all array_has_any
        array_indexof array_intersect array_position array_reverse_sort array_sort array_unique
        arraydistinct grade_up list_contains list_distinct list_grade_up list_has list_has_all
        list_has_any list_indexof list_intersect list_position list_reverse_sort list_sort
        list_unique
    """,
    "nested.subscripts": """
        array_extract array_length array_pop_back array_pop_front array_reverse array_select
        array_slice array_where arraypopback arraypopfront arrayreverse cardinality list_element
        list_extract list_reverse list_select list_slice list_where
    """,
    "aggregates.over_lists": """
        aggregate array_aggr array_aggregate array_to_string array_to_string_comma_default
        arrayreduce finalizeaggregation initializeaggregation list_aggr list_aggregate
        list_any_value list_approx_count_distinct list_avg list_bit_and list_bit_or list_bit_xor
        list_bool_and list_bool_or list_count list_entropy list_first list_histogram list_kurtosis
        list_kurtosis_pop list_last list_mad list_max list_median list_min list_mode list_product
        list_sem list_skewness list_stddev_pop list_stddev_samp list_string_agg list_sum
        list_var_pop list_var_samp
    """,
    "arithmetic": """
        % & * + - / // << >> @ abs add divide mod multiply subtract xor | ~
    """,
    "bitmaps.scalars": """
        bitmapand bitmapandcardinality bitmapandnot bitmapandnotcardinality bitmapbuild
        bitmapcardinality bitmapcontains bitmaphasall bitmaphasany bitmapmax bitmapmin bitmapor
        bitmaporcardinality bitmapsubsetinrange bitmapsubsetlimit bitmaptoarray bitmaptransform
        bitmapxor bitmapxorcardinality clickhouse.bitmapcontains subbitmap
    """,
    "clickhouse.array_elements": """
        (element or) (unless) array arrayelement arrayelementornull arrayenumerate clickhouse.length
        clickhouse.list_extract clickhouse.list_value empty notempty
    """,
    "clickhouse.array_shapes": """
        (lag) (window) arrayflatten arrayflattenedlength arrayremoveat arrayresize arrayrotateleft
        arrayrotateright arrayshiftleft arrayshiftright arrayshingles arrayslice arraytranspose
        arraywithconstant arrayzip arrayzipunaligned clickhouse.concat clickhouse.flatten
        clickhouse.range clickhouse.reverse emptyarraydate emptyarraydatetime emptyarrayfloat32
        emptyarrayfloat64 emptyarrayint16 emptyarrayint32 emptyarrayint64 emptyarrayint8
        emptyarraystring emptyarraytosingle emptyarrayuint16 emptyarrayuint32 emptyarrayuint64
        emptyarrayuint8 endswith startswith
    """,
    "clickhouse.array_lambdas": """
        (fill) (split after) (split before) arrayall arraybottomk arraycompact arraycount
        arrayexists arrayfill arrayfilter arrayfirst arrayfirstindex arrayfirstornull arrayfold
        arraylast arraylastindex arraylastornull arraymap arraypartialreversesort arraypartialsort
        arrayrandomsample arrayreversefill arrayreversesort arrayreversesplit arrayshuffle arraysort
        arraysplit arraytopk
    """,
    "clickhouse.array_search": """
        (distinct) (has all) (has any) (has run) (occurrences) (shared) (value numbers)
        arrayenumeratedense arrayenumerateuniq arrayexcept arrayintersect arrayjaccardindex
        arrayremove arraysymmetricdifference arrayunion arrayuniq clickhouse.array_position
        countequal has hasall hasany hassubstr indexof indexofassumesorted nothas
    """,
    "clickhouse.array_totals": """
        (running sums from zero) (running sums) arrayavg arraycumsum arraycumsumnonnegative
        arraydifference arraymax arraymaxindex arraymin arrayminindex arrayproduct arraysum
    """,
    "clickhouse.bits": """
        bitand bitcount bithammingdistance bitmasktoarray bitmasktolist bitnot bitor
        bitpositionstoarray bitrotateleft bitrotateright bitshiftleft bitshiftright bittest
        bittestall bittestany bitxor shift_word_left
    """,
    "dates.clock": """
        ago current_date current_localtime current_localtimestamp current_time current_timestamp
        get_current_time get_current_timestamp localtime localtimestamp now today
        transaction_timestamp
    """,
    "dates.zones": """
        cast_in_zone timezone try_cast_in_zone whole_microseconds
    """,
    "dates.parts": """
        century date_part datepart day dayname dayofmonth dayofweek dayofyear days_in_month decade
        epoch era hour isodow isoyear julian last_day microsecond millennium millisecond minute
        month monthname nanosecond quarter second timezone timezone_hour timezone_minute week
        weekday weekofyear year yearweek
    """,
    "dates.differences": """
        age date_diff date_sub datediff datesub
    """,
    "dates.epochs": """
        date epoch_ms epoch_ns epoch_us make_date make_time make_timestamp make_timestamp_ms
        make_timestamp_ns make_timestamptz to_centuries to_days to_decades to_hours to_microseconds
        to_millennia to_milliseconds to_minutes to_months to_quarters to_seconds to_timestamp
        to_weeks to_years
    """,
    "dates.formats": """
        strftime strptime try_strptime
    """,
    "dates.operators": """
        * + - / add date_add generate_series interval_between multiply normalized_interval range
        subtract
    """,
    "dates.rounding": """
        date_trunc datetrunc time_bucket
    """,
    "clickhouse.comparisons": """
        clickhouse.!= clickhouse.< clickhouse.<= clickhouse.<> clickhouse.= clickhouse.==
        clickhouse.> clickhouse.>= clickhouse.and clickhouse.in clickhouse.or clickhouse.xor equals
        greater greaterorequals less lessorequals notequals
    """,
    "clickhouse.branches": """
        assumenotnull clamp clickhouse.nullif defaultvalueofargumenttype identity ignore
        isdistinctfrom isnotdistinctfrom isnotnull isnull isnullable iszeroornull materialize
        multiif throwif tonullable transform
    """,
    "clickhouse.conversions": """
        reinterpretasfloat32 reinterpretasfloat64 reinterpretasint16 reinterpretasint32
        reinterpretasint64 reinterpretasint8 reinterpretasuint16 reinterpretasuint32
        reinterpretasuint64 reinterpretasuint8 tobool todate todate32 todate32ordefault
        todate32ornull todate32orzero todateordefault todateornull todateorzero todatetime
        todatetime32 todatetime64 todatetime64ordefault todatetime64ornull todatetime64orzero
        todatetimeordefault todatetimeornull todatetimeorzero todecimal128 todecimal128ordefault
        todecimal128ornull todecimal128orzero todecimal32 todecimal32ordefault todecimal32ornull
        todecimal32orzero todecimal64 todecimal64ordefault todecimal64ornull todecimal64orzero
        todecimalstring tofixedstring tofloat32 tofloat32ordefault tofloat32ornull tofloat32orzero
        tofloat64 tofloat64ordefault tofloat64ornull tofloat64orzero toint128 toint128ordefault
        toint128ornull toint128orzero toint16 toint16ordefault toint16ornull toint16orzero toint32
        toint32ordefault toint32ornull toint32orzero toint64 toint64ordefault toint64ornull
        toint64orzero toint8 toint8ordefault toint8ornull toint8orzero tolowcardinality tostring
        tostringcuttozero totypename touint16 touint16ordefault touint16ornull touint16orzero
        touint32 touint32ordefault touint32ornull touint32orzero touint64 touint64ordefault
        touint64ornull touint64orzero touint8 touint8ordefault touint8ornull touint8orzero touuid
        touuidordefault touuidornull touuidorzero
    """,
    "clickhouse.date_arithmetic": """
        adddate adddays addhours addmicroseconds addmilliseconds addminutes addmonths addnanoseconds
        addquarters addseconds addweeks addyears clickhouse.date_add clickhouse.date_sub
        clickhouse.datesub dateadd subdate subtractdays subtracthours subtractmicroseconds
        subtractmilliseconds subtractminutes subtractmonths subtractnanoseconds subtractquarters
        subtractseconds subtractweeks subtractyears timestamp_add timestamp_sub timestampadd
        timestampsub tointervalday tointervalhour tointervalmicrosecond tointervalmillisecond
        tointervalminute tointervalmonth tointervalquarter tointervalsecond tointervalweek
        tointervalyear
    """,
    "clickhouse.date_parts": """
        clickhouse.current_timestamp clickhouse.date_part clickhouse.day clickhouse.dayofmonth
        clickhouse.dayofweek clickhouse.dayofyear clickhouse.hour clickhouse.microsecond
        clickhouse.millisecond clickhouse.minute clickhouse.month clickhouse.monthname
        clickhouse.nanosecond clickhouse.now clickhouse.quarter clickhouse.second clickhouse.to_days
        clickhouse.week clickhouse.year clickhouse.yearweek datename from_days from_utc_timestamp
        fromdayssinceyearzero fromdayssinceyearzero32 fromunixtimestamp64micro
        fromunixtimestamp64milli fromunixtimestamp64nano fromunixtimestamp64second fromutctimestamp
        now64 servertimezone timezone timezoneof timezoneoffset to_utc_timestamp todayofmonth
        todayofweek todayofyear todaysinmonth todayssinceyearzero tohour toisoweek toisoyear
        tomicrosecond tomillisecond tominute tomonth tonanosecond toquarter torelativedaynum
        torelativehournum torelativeminutenum torelativemonthnum torelativequarternum
        torelativesecondnum torelativeweeknum torelativeyearnum tosecond totime totimewithfixeddate
        totimezone tounixtimestamp tounixtimestamp64micro tounixtimestamp64milli
        tounixtimestamp64nano tounixtimestamp64second toutctimestamp toweek toyear toyearweek
        toyyyymm toyyyymmdd toyyyymmddhhmmss year_and_week yesterday
    """,
    "clickhouse.date_differences": """
        age clickhouse.date_diff clickhouse.datediff timediff timestamp_diff timestampdiff
    """,
    "clickhouse.date_making": """
        changeday changehour changeminute changemonth changesecond changeyear makedate makedate32
        makedatetime makedatetime64 yyyymmddhhmmsstodatetime yyyymmddtodate yyyymmddtodate32
    """,
    "clickhouse.date_rounding": """
        clickhouse.date_trunc clickhouse.datetrunc clickhouse.last_day timeslot timeslots
        tolastdayofmonth tolastdayofweek tomonday tostartofday tostartoffifteenminutes
        tostartoffiveminute tostartoffiveminutes tostartofhour tostartofinterval tostartofisoyear
        tostartofmicrosecond tostartofmillisecond tostartofminute tostartofmonth tostartofnanosecond
        tostartofquarter tostartofsecond tostartoftenminutes tostartofweek tostartofyear
    """,
    "clickhouse.date_texts": """
        date_format formatdatetime formatdatetimeinjodasyntax from_unixtime fromunixtimestamp
        fromunixtimestampinjodasyntax parsedatetime parsedatetime32besteffort
        parsedatetime32besteffortornull parsedatetime32besteffortorzero parsedatetime64besteffort
        parsedatetime64besteffortornull parsedatetime64besteffortorzero parsedatetime64besteffortus
        parsedatetime64besteffortusornull parsedatetime64besteffortusorzero parsedatetimebesteffort
        parsedatetimebesteffortornull parsedatetimebesteffortorzero parsedatetimebesteffortus
        parsedatetimebesteffortusornull parsedatetimebesteffortusorzero parsedatetimeinjodasyntax
        parsedatetimeinjodasyntaxornull parsedatetimeinjodasyntaxorzero parsedatetimeornull
        parsedatetimeorzero str_to_date
    """,
    "text": """
        char_length character_length concat instr lcase left len length lower ltrim octet_length
        position replace right rtrim strlen strpos substr substring trim ucase upper ||
    """,
    "clickhouse.strings": """
        (expanded to lower) (expanded to upper) (final sigmas) (joined) appendtrailingcharifabsent
        arraystringconcat basename byteslice clickhouse.ascii clickhouse.concat clickhouse.concat_ws
        clickhouse.format clickhouse.lcase clickhouse.left clickhouse.length clickhouse.lower
        clickhouse.lpad clickhouse.ltrim clickhouse.octet_length clickhouse.overlay
        clickhouse.reverse clickhouse.right clickhouse.rpad clickhouse.rtrim clickhouse.substr
        clickhouse.substring clickhouse.translate clickhouse.trim clickhouse.ucase clickhouse.upper
        concatassumeinjective concatwithseparator concatwithseparatorassumeinjective empty
        encodexmlcomponent firstline initcap leftpad leftpadutf8 leftutf8 lengthutf8 lowerutf8 mid
        overlayutf8 replaceall replaceone reverseutf8 rightpad rightpadutf8 rightutf8 soundex space
        substring_index substringindex substringindexutf8 substringutf8 translateutf8 trimboth
        trimleft trimright upperutf8
    """,
    "clickhouse.string_encodings": """
        (high bytes) (low bytes) base64decode base64encode base64urldecode base64urlencode
        clickhouse.bar clickhouse.bin clickhouse.char clickhouse.format_bytes
        clickhouse.formatreadabledecimalsize clickhouse.formatreadablesize clickhouse.from_base64
        clickhouse.hex clickhouse.to_base64 clickhouse.unbin clickhouse.unhex formatreadablequantity
        inet_aton inet_ntoa ipv4numtostring ipv4numtostringclassc ipv4stringtonum
        ipv4stringtonumordefault ipv4stringtonumornull isipaddressinrange isipv4string isvalidutf8
        trybase64decode trybase64urldecode
    """,
    "clickhouse.hashes": """
        (city hash) (digest of 16) (digest of 20) (digest of 28) (digest of 32) (digest of 48)
        (digest of 64) (half md5) (integer hash) (sip) (xxh32) (xxh64) cityhash64 clickhouse.md5
        clickhouse.sha1 clickhouse.sha256 crc32 halfmd5 inthash32 inthash64 sha224 sha384 sha512
        siphash64 xxhash32 xxhash64
    """,
    "clickhouse.tuples": """
        clickhouse.< clickhouse.<= clickhouse.<> clickhouse.= clickhouse.> clickhouse.>=
        clickhouse.concat clickhouse.reverse flattentuple tupleconcat tupleelement tuplenames
        tupletonamevaluepairs
    """,
    "clickhouse.maps": """
        (value or) arrayelement arrayelementornull clickhouse.concat clickhouse.length
        clickhouse.list_extract clickhouse.map empty has map_from_arrays mapadd mapall mapapply
        mapconcat mapcontains mapcontainskey mapcontainskeylike mapcontainskeyvalue mapcontainsvalue
        mapcontainsvaluelike mapexists mapextractkeylike mapextractvaluelike mapfilter mapfromarrays
        mappartialreversesort mappartialsort mappopulateseries mapremove mapreversesort mapsort
        mapsubtract mapupdate
    """,
    "clickhouse.named_types": """
        accuratecast accuratecastordefault accuratecastornull defaultvalueoftypename
    """,
    "clickhouse.operators": """
        clickhouse.% clickhouse.* clickhouse.+ clickhouse.- clickhouse./ clickhouse.abs
        clickhouse.divide clickhouse.mod clickhouse.multiply dividedecimal divideornull intdiv
        intdivornull intdivorzero minus modulo moduloornull moduloorzero multiplydecimal negate plus
        pmod positive_modulo positivemodulo positivemoduloornull
    """,
    "clickhouse.rounding": """
        clickhouse.ceil clickhouse.ceiling clickhouse.floor clickhouse.gcd clickhouse.lcm
        clickhouse.log clickhouse.round clickhouse.roundbankers clickhouse.trunc clickhouse.truncate
        countdigits e exp10 exp2 ifnotfinite intexp10 intexp2 isinfinite max2 min2 rand rand32
        rand64 randcanonical randconstant randnormal randuniform roundage rounddown roundduration
        roundtoexp2 sigmoid width_bucket widthbucket
    """,
    "clickhouse.readable_numbers": """
        formatreadabletimedelta
    """,
    "text_similarity": """
        damerau_levenshtein editdist3 hamming jaccard jaro_similarity jaro_winkler_similarity
        levenshtein mismatches
    """,
    "clickhouse.string_search": """
        (edits or swaps) (has token) (jaro by halves) (jaro_winkler by halves) (latin-1) (letters)
        (ngrams) (terms) (tokens) (words) alphatokens bytehammingdistance clickhouse.ilike
        clickhouse.instr clickhouse.like clickhouse.mismatches clickhouse.position countsubstrings
        countsubstringscaseinsensitive countsubstringscaseinsensitiveutf8 countsubstringsutf8
        dameraulevenshteindistance editdistance editdistanceutf8 endswith endswithcaseinsensitive
        endswithcaseinsensitiveutf8 endswithutf8 hastoken hastokencaseinsensitive
        hastokencaseinsensitiveornull hastokenornull jarosimilarity jarowinklersimilarity
        levenshteindistance levenshteindistanceutf8 locate multisearchallpositions
        multisearchallpositionscaseinsensitive multisearchallpositionscaseinsensitiveutf8
        multisearchallpositionsutf8 multisearchany multisearchanycaseinsensitive
        multisearchanycaseinsensitiveutf8 multisearchanyutf8 multisearchfirstindex
        multisearchfirstindexcaseinsensitive multisearchfirstindexcaseinsensitiveutf8
        multisearchfirstindexutf8 multisearchfirstposition multisearchfirstpositioncaseinsensitive
        multisearchfirstpositioncaseinsensitiveutf8 multisearchfirstpositionutf8 ngrams notilike
        notlike positioncaseinsensitive positioncaseinsensitiveutf8 positionutf8 splitbyalpha
        splitbychar splitbynonalpha splitbystring splitbywhitespace startswith
        startswithcaseinsensitive startswithcaseinsensitiveutf8 startswithutf8 stringjaccardindex
        stringjaccardindexutf8 tokens
    """,
    "regex": """
        regexp_escape regexp_extract regexp_extract_all regexp_full_match regexp_matches
        regexp_replace regexp_split_to_array str_split_regex string_split_regex
    """,
    "clickhouse.string_regex": """
        clickhouse.extract clickhouse.regexp_extract clickhouse.regexp_matches
        clickhouse.regexp_replace countmatches countmatchescaseinsensitive extractall
        extractallgroups extractallgroupshorizontal extractallgroupsvertical extractgroups match
        multimatchany regexpextract regexpquotemeta replaceregexpall replaceregexpone splitbyregexp
    """,
    "clickhouse.urls": """
        (registered domain) cutfragment cutquerystring cutquerystringandfragment
        cuttofirstsignificantsubdomain cuttofirstsignificantsubdomainwithwww cuturlparameter cutwww
        decodeurlcomponent decodeurlformcomponent domain domainwithoutwww encodeurlcomponent
        encodeurlformcomponent extracturlparameter extracturlparameternames extracturlparameters
        firstsignificantsubdomain fragment netloc path pathfull port protocol querystring
        querystringandfragment topleveldomain urlhierarchy urlpathhierarchy
    """,
    "clickhouse.vectors": """
        arraydotproduct clickhouse.% clickhouse.* clickhouse.+ clickhouse.- clickhouse./
        cosinedistance distancecosine distancel1 distancel2 distancel2squared distancelinf
        distancelp dotproduct l1distance l1norm l1normalize l2distance l2norm l2normalize
        l2squareddistance l2squarednorm linfdistance linfnorm linfnormalize lpdistance lpnorm
        lpnormalize normalizel1 normalizel2 normalizelinf normalizelp norml1 norml2 norml2squared
        normlinf normlp scalarproduct tupledivide tupledividebynumber tuplehammingdistance
        tupleintdiv tupleintdivbynumber tupleintdivorzero tupleintdivorzerobynumber tupleminus
        tuplemodulo tuplemodulobynumber tuplemultiply tuplemultiplybynumber tuplenegate tupleplus
        vectordifference vectorsum
    """,
    "conditional": """
        assert_true can_cast_implicitly cast_to_type constant_or_null error if ifnull nullif
        replace_type typeof
    """,
    "enums": """
        enum_code enum_first enum_last enum_range enum_range_boundary
    """,
    "json.clickhouse": """
        (after marker) (float after marker) (int after marker) (raw after marker) (string after
        marker) (uint after marker) clickhouse.json_array_length clickhouse.json_exists
        clickhouse.json_value isvalidjson json_query jsonarraylength jsonextractarrayraw
        jsonextractbool jsonextractfloat jsonextractint jsonextractkeys jsonextractkeysandvaluesraw
        jsonextractraw jsonextractstring jsonextractuint jsonhas jsonkey jsonlength jsontype
        simplejsonextractbool simplejsonextractfloat simplejsonextractint simplejsonextractraw
        simplejsonextractstring simplejsonextractuint simplejsonhas visitparamextractbool
        visitparamextractfloat visitparamextractint visitparamextractraw visitparamextractstring
        visitparamextractuint visitparamhas
    """,
    "json.writing": """
        (json) array_to_json json_array json_group_array json_group_object json_object json_quote
        row_to_json to_json tojsonstring
    """,
    "json.paths": """
        json json_array_length json_contains json_exists json_extract json_extract_path
        json_extract_path_text json_extract_string json_keys json_type json_valid json_value
    """,
    "json.typed": """
        from_json json_transform jsonextract jsonextractkeysandvalues
    """,
    "numeric": """
        ** ^ acos acosh asin asinh atan atan2 atanh cbrt ceil ceiling cos cosh cot degrees
        equi_width_bins erf erfc even exp expm1 fdiv floor fmod gamma hypot isfinite isinf isnan
        lgamma ln log log10 log1p log2 nextafter pi pow power radians random round round_even
        roundbankers setseed sign signbit sin sinh sqrt tan tanh tgamma trunc
    """,
    "patterns": """
        !~~ !~~* ^@ contains ends_with glob ilike ilike_escape like like_any like_escape
        not_ilike_escape not_like_escape prefix starts_with suffix ~~ ~~* ~~~
    """,
    "text_building": """
        ascii bar bit_length chr concat_ws lpad ord overlay parse_dirname parse_dirpath
        parse_filename parse_path repeat rpad split split_part str_split string_split
        string_to_array translate unicode
    """,
    "text_encodings": """
        base64 bin decode encode from_base64 from_binary from_hex hex md5 md5_number_lower
        md5_number_upper sha1 sha256 to_base to_base64 to_binary to_hex unbin unhex url_decode
        url_encode
    """,
    "text_templates": """
        format format_bytes formatreadabledecimalsize formatreadablesize printf
    """,
    "text_unicode": """
        left_grapheme length_grapheme nfc_normalize reverse right_grapheme strip_accents
        substring_grapheme
    """,
    "uuids": """
        gen_random_uuid generateuuidv4 generateuuidv7 uuid uuid_extract_timestamp
        uuid_extract_version uuidv4 uuidv7
    """,
    "whole_numbers": """
        binom bit_count decimal_division factorial gcd greatest_common_divisor lcm
        least_common_multiple
    """,
    "aggregate_declarations.frequencies": """
        approx_count_distinct approx_top_k entropy histogram histogram_exact mode uniqexact
    """,
    "aggregate_declarations.internal": """
        covariance_or_nan digest_quantiles distinct_estimate distinct_values exact_quantiles
        first_values funnel_level has_sequence heaviest_values last_present last_values least_values
        moment_ratio regression_line sampled_quantiles sequences_found timing_quantiles
        variance_or_nan weighted_mean weighted_quantiles
    """,
    "aggregate_declarations.picks": """
        any_value arbitrary arg_max arg_max_null arg_max_nulls_last arg_min arg_min_null
        arg_min_nulls_last argmax argmin array_agg first group_concat last list listagg max max_by
        min min_by string_agg
    """,
    "aggregate_declarations.quantiles": """
        approx_quantile mad median quantile quantile_cont quantile_disc reservoir_quantile
    """,
    "aggregate_declarations.statistics": """
        corr covar_pop covar_samp kurtosis kurtosis_pop regr_avgx regr_avgy regr_count
        regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy sem skewness stddev stddev_pop
        stddev_samp var_pop var_samp variance
    """,
    "aggregate_declarations.totals": """
        avg bit_and bit_or bit_xor bool_and bool_or count count_if count_star countif
        decimal_average favg fsum kahan_sum mean product sum sumkahan
    """,
    "aggregates.composed": """
        geomean geometric_mean wavg weighted_avg
    """,
    "aggregates.each_row": """
        (list aggregate)
    """,
    "aggregates.recipes.collecting": """
        approx_top_count approx_top_k approx_top_sum array_agg deltasum group_concat grouparray
        grouparrayinsertat grouparraylast grouparraymovingavg grouparraymovingsum grouparraysorted
        groupconcat groupuniqarray topk topkweighted
    """,
    "aggregates.recipes.counting": """
        avg avgweighted count countdistinct groupbitand groupbitor groupbitxor sum sumcount sumkahan
        sumwithoverflow uniq uniqcombined uniqcombined64 uniqexact uniqhll12 uniqupto
    """,
    "aggregates.recipes.events": """
        retention sequencecount sequencematch windowfunnel
    """,
    "aggregates.recipes.maps": """
        maxmap maxmappedarrays minmap minmappedarrays summap summapfiltered summappedarrays
        summapwithoverflow
    """,
    "aggregates.recipes.picking": """
        any any_respect_nulls anyheavy anylast anylast_respect_nulls anylastrespectnulls
        anyrespectnulls argandmax argandmin argmax argmin first_value first_value_respect_nulls
        firstvaluerespectnulls last_value last_value_respect_nulls lastvaluerespectnulls max max_by
        min min_by singlevalueornull
    """,
    "aggregates.recipes.quantiles": """
        median mediandeterministic medianexact medianexactexclusive medianexacthigh
        medianexactinclusive medianexactlow medianexactweighted mediantdigest mediantdigestweighted
        mediantiming mediantimingweighted quantile quantiledeterministic quantileexact
        quantileexactexclusive quantileexacthigh quantileexactinclusive quantileexactlow
        quantileexactweighted quantiles quantilesdeterministic quantilesexact
        quantilesexactexclusive quantilesexacthigh quantilesexactinclusive quantilesexactlow
        quantilesexactweighted quantilestdigest quantilestdigestweighted quantilestiming
        quantilestimingweighted quantiletdigest quantiletdigestweighted quantiletiming
        quantiletimingweighted
    """,
    "aggregates.recipes.statistics": """
        corr corrstable covar_samp covarpop covarpopstable covarsamp covarsampstable entropy kurtpop
        kurtsamp simplelinearregression skewpop skewsamp std stddev stddev_samp stddevpop
        stddevpopstable stddevsamp stddevsampstable var_samp varpop varpopstable varsamp
        varsampstable
    """,
    "aggregates.recipes.unsupported": """
        analysisofvariance boundingratio categoricalinformationvalue contingency corrmatrix
        covarpopmatrix covarsampmatrix cramersv cramersvbiascorrected deltasumtimestamp
        distinctdynamictypes estimatecompressionratio exponentialmovingaverage flamegraph
        grouparrayintersect grouparraysample intervallengthsum kolmogorovsmirnovtest
        largesttrianglethreebuckets mannwhitneyutest maxintersections maxintersectionsposition
        meanztest medianbfloat16 medianbfloat16weighted mediandd medianexactweightedinterpolated
        mediangk medianinterpolatedweighted quantilebfloat16 quantilebfloat16weighted quantiledd
        quantileexactweightedinterpolated quantilegk quantileinterpolatedweighted quantilesbfloat16
        quantilesbfloat16weighted quantilesdd quantilesexactweightedinterpolated quantilesgk
        quantilesinterpolatedweighted rankcorr sequencematchevents sequencenextnode sparkbar
        stochasticlinearregression stochasticlogisticregression studentttest
        summapfilteredwithoverflow theilsu uniqtheta welchttest
    """,
    "bitmaps.aggregates": """
        groupbitmap groupbitmapand groupbitmapandstate groupbitmapor groupbitmaporstate
        groupbitmapxor groupbitmapxorstate
    """,
    "clickhouse.casting": """
        read read_or_null refuse_null
    """,
    "clickhouse.moments": """
        read_date_time read_date_time_or_null read_plain_date_time_or_null
    """,
    "clickhouse.printing": """
        print_decimal print_float print_quoted
    """,
    "clickhouse.representations": """
        low_bits same_number
    """,
    "hosted": """
        python_call volatile_python_call
    """,
    "json.shapes": """
        (as json) (json at keys) (json at path) (json at paths) (json or null)
    """,
    "nullability": """
        (named) (nullable)
    """,
    "packed_values": """
        (order key) (pack) (repack) (sort key)
    """,
    "blanks": """
        blank_condition
    """,
}
