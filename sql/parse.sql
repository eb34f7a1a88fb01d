select json_serialize_sql('select ' || {{ expression | literal }})
