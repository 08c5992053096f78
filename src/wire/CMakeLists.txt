tl_folder(wire tl_base PkgConfig::jansson PkgConfig::msgpack m)
