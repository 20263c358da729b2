import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import javax.management.ObjectName;

/** Answers a number by that many rounds of garbage, and other lines with the JVM's own account. */
public class Accounted {
    static final Object[] kept = new Object[200_000];
    static volatile Object sink;
    static long next;

    static String work(int rounds) {
        for (long i = 0; i < rounds * 400_000L; i++) {
            sink = new long[14];
            if (i % 8 == 0)
                kept[(int) (next++ * 7919 % kept.length)] = sink;
        }
        System.gc(); // no cycle is left running
        return "done";
    }

    static String dumpThreads() throws Exception {
        return ManagementFactory.getPlatformMBeanServer().invoke(
            new ObjectName("com.sun.management:type=DiagnosticCommand"), "threadPrint",
            new Object[] {null}, new String[] {String[].class.getName()}).toString();
    }

    static String answer(String line) throws Exception {
        if (line.equals("threads"))
            return dumpThreads().replace('\n', '|');
        if (Character.isDigit(line.charAt(0)))
            return work(Integer.parseInt(line));
        return ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class)
            .getVMOption(line).getValue();
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null;)
            System.out.println(answer(line));
    }
}
