"""Adjusting the JVM of a session that we are about to start. spark-submit launches it before any code of ours runs."""

import tempfile
from contextlib import suppress
from typing import Any


def quieten(gateway: Any) -> None:
    """Keep Spark's log to its warnings, unless the site has a log configuration of its own."""
    gateway.jvm.org.apache.spark.SparkConf(False).log()  # Spark loads its default configuration on first use
    log4j = gateway.jvm.org.apache.logging.log4j
    if "log4j2-defaults" in str(log4j.LogManager.getContext(False).getConfigLocation()):
        log4j.core.config.Configurator.setRootLevel(log4j.Level.WARN)
        log4j.core.config.Configurator.setLevel("org.apache.hadoop.util.NativeCodeLoader", log4j.Level.ERROR)


def compile_lightly(gateway: Any) -> None:
    """Turn off HotSpot's optimising compiler, as -XX:TieredStopAtLevel=1 would. Another JVM is left as it is."""
    from py4j.protocol import Py4JError

    java = gateway.jvm

    def array(kind: Any, *items: Any) -> Any:
        made = gateway.new_array(kind, len(items))
        for place, item in enumerate(items):
            made[place] = item
        return made

    with tempfile.NamedTemporaryFile("w") as directive, suppress(Py4JError):
        print('[{match: "*.*", c2: {Exclude: true}}]', file=directive, flush=True)
        call = array(
            java.Object,
            java.javax.management.ObjectName("com.sun.management:type=DiagnosticCommand"),
            "compilerDirectivesAdd",
            array(java.Object, array(java.String, directive.name)),
            array(java.String, "[Ljava.lang.String;"),
        )
        # The server's own class is closed to py4j, so it is called through its interface.
        methods = java.Class.forName("javax.management.MBeanServer").getMethods()
        invoke = next(method for method in methods if method.getName() == "invoke")
        invoke.invoke(java.java.lang.management.ManagementFactory.getPlatformMBeanServer(), call)
