package sqlcheck

import "sync"

// These lists have what computes from its arguments, the clock or chance. They leave out whatever reads a file, a setting or the
// catalog, takes SQL or a table's name as text, waits, locks, or changes anything.

const sharedFunctions = `
	avg count max min sum string_agg
	cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
	abs acos acosh asin asinh atan atan2 atanh ceil ceiling cos cosh degrees exp floor ln log log10 mod pi pow power radians random
	round sign sin sinh sqrt tan tanh trunc percentile_cont percentile_disc
	concat concat_ws format length lower ltrim octet_length replace rtrim substr substring unistr upper
	date time current_date current_time current_timestamp json_array_length json_object
`

var sqliteFunctions = sync.OnceValue(func() map[string]bool {
	return wordSet(sharedFunctions + `
	group_concat total median percentile log2
	char coalesce glob hex if ifnull iif instr like likelihood likely match nullif printf quote soundex trim typeof unhex unicode
	unistr_quote unlikely
	datetime julianday strftime timediff unixepoch
	-> ->> json json_array json_error_position json_extract json_group_array json_group_object json_insert json_patch json_pretty
	json_quote json_remove json_replace json_set json_type json_valid
	jsonb jsonb_array jsonb_extract jsonb_group_array jsonb_group_object jsonb_insert jsonb_object jsonb_patch jsonb_remove
	jsonb_replace jsonb_set
	bm25 highlight snippet`)
})

var sqliteTableFunctions = sync.OnceValue(func() map[string]bool { return wordSet("json_each json_tree jsonb_each jsonb_tree") })

// postgresFunctions also has those that the parser makes of syntax: btrim for TRIM, timezone for AT TIME ZONE.
var postgresFunctions = sync.OnceValue(func() map[string]bool {
	return wordSet(sharedFunctions + `
	any_value array_agg bit_and bit_or bit_xor bool_and bool_or corr covar_pop covar_samp every mode range_agg
	regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy
	stddev stddev_pop stddev_samp var_pop var_samp variance
	acosd asind atand atan2d cbrt cosd cot cotd div factorial gcd lcm min_scale scale sind tand trim_scale width_bucket
	num_nonnulls num_nulls gen_random_uuid pg_typeof
	ascii bit_length btrim char_length character_length chr convert_from convert_to decode encode initcap is_normalized left
	like_escape lpad md5 normalize overlay position quote_ident quote_literal quote_nullable repeat reverse right rpad
	regexp_count regexp_instr regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table
	regexp_substr sha224 sha256 sha384 sha512 similar_to_escape split_part starts_with string_to_array string_to_table strpos
	to_char to_date to_hex to_number to_timestamp translate
	age clock_timestamp date_add date_bin date_part date_subtract date_trunc extract isfinite justify_days justify_hours
	justify_interval localtime localtimestamp make_date make_interval make_time make_timestamp make_timestamptz now overlaps
	statement_timestamp timezone transaction_timestamp
	array_append array_cat array_dims array_length array_lower array_ndims array_position array_positions array_prepend array_remove
	array_replace array_to_string array_upper cardinality generate_series generate_subscripts trim_array unnest
	daterange int4range int8range numrange tsrange tstzrange isempty lower_inc lower_inf upper_inc upper_inf range_merge
	array_to_json row_to_json to_json to_jsonb
	json_agg json_array_elements json_array_elements_text json_build_array json_build_object json_each json_each_text
	json_extract_path json_extract_path_text json_object_agg json_object_keys json_strip_nulls json_to_record json_to_recordset json_typeof
	jsonb_agg jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each
	jsonb_each_text jsonb_extract_path jsonb_extract_path_text jsonb_insert jsonb_object jsonb_object_agg jsonb_object_keys
	jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_pretty jsonb_set
	jsonb_strip_nulls jsonb_to_record jsonb_to_recordset jsonb_typeof
	phraseto_tsquery plainto_tsquery setweight to_tsquery to_tsvector ts_headline ts_rank ts_rank_cd websearch_to_tsquery
	broadcast family host masklen netmask network`)
})

// postgresTypes leaves out regclass and its kin, which look names up in the catalog, and xml.
var postgresTypes = sync.OnceValue(func() map[string]bool {
	return wordSet(`
	bool int2 int4 int8 float4 float8 numeric money text varchar bpchar char name bytea bit varbit uuid json jsonb jsonpath
	date time timetz timestamp timestamptz interval inet cidr macaddr macaddr8 tsvector tsquery
	int4range int8range numrange daterange tsrange tstzrange int4multirange int8multirange nummultirange datemultirange
	tsmultirange tstzmultirange point line lseg box path polygon circle`)
})

// postgresPlainNodes are the parts of a syntax tree that do nothing beyond their children. One that is in no list is refused,
// so that a newer parser allows nothing by accident.
var postgresPlainNodes = sync.OnceValue(func() map[string]bool {
	return wordSet(`
	List String Integer Float Boolean BitString A_Const A_Star A_Indices A_ArrayExpr ResTarget Alias ColumnDef
	BoolExpr BooleanTest NullTest CaseExpr CaseWhen CoalesceExpr MinMaxExpr RowExpr TypeCast CollateClause NamedArgExpr
	JoinExpr RangeSubselect GroupingSet GroupingFunc WindowDef
	JsonArgument JsonArrayAgg JsonArrayConstructor JsonArrayQueryConstructor JsonFuncExpr JsonIsPredicate JsonKeyValue JsonObjectAgg
	JsonObjectConstructor JsonParseExpr JsonScalarExpr JsonSerializeExpr JsonTable JsonTableColumn JsonValueExpr`)
})
