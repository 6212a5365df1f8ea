import java.io.BufferedReader;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * The two textbook joins, as peers for the benchmark: JavaJoin map|reduce LEFT RIGHT OUTPUT KEY LAST.
 * Left column KEY meets right column 1, and right columns 2 to LAST are appended. Lines are cut with indexOf,
 * not split, and writables are reused.
 */
public class JavaJoin extends Configured implements Tool {
    /** Columns first to last of a line, counted from 1. */
    static String columns(String line, int first, int last) {
        int start = 0;
        for (int column = 1; column < first; column++) start = line.indexOf('\t', start) + 1;
        int end = line.indexOf('\t', start);
        for (int column = first; column < last; column++) end = line.indexOf('\t', end + 1);
        return end < 0 ? line.substring(start) : line.substring(start, end);
    }

    public static class LookupMapper extends Mapper<LongWritable, Text, Text, NullWritable> {
        private final Map<String, String> table = new HashMap<>();
        private final Text joined = new Text();
        private int key;

        @Override
        protected void setup(Context context) throws IOException {
            key = context.getConfiguration().getInt("join.key", 1);
            int last = context.getConfiguration().getInt("join.last", 2);
            try (BufferedReader lines = Files.newBufferedReader(Paths.get("right"))) {
                for (String line; (line = lines.readLine()) != null; ) table.put(columns(line, 1, 1), columns(line, 2, last));
            }
        }

        @Override
        protected void map(LongWritable offset, Text value, Context context) throws IOException, InterruptedException {
            String line = value.toString();
            String partner = table.get(columns(line, key, key));
            if (partner == null) return;
            joined.set(line + '\t' + partner);
            context.write(joined, NullWritable.get());
        }
    }

    public static class TaggingMapper extends Mapper<LongWritable, Text, Text, Text> {
        private final Text joinKey = new Text(), tagged = new Text();
        private boolean isRight;
        private int key, last;

        @Override
        protected void setup(Context context) {
            Configuration configuration = context.getConfiguration();
            isRight = ((FileSplit) context.getInputSplit()).getPath().getName().equals(configuration.get("join.right"));
            key = isRight ? 1 : configuration.getInt("join.key", 1);
            last = configuration.getInt("join.last", 2);
        }

        @Override
        protected void map(LongWritable offset, Text value, Context context) throws IOException, InterruptedException {
            String line = value.toString();
            joinKey.set(columns(line, key, key));
            tagged.set(isRight ? 'R' + columns(line, 2, last) : 'L' + line);
            context.write(joinKey, tagged);
        }
    }

    public static class PairingReducer extends Reducer<Text, Text, Text, NullWritable> {
        private final List<String> lefts = new ArrayList<>(), rights = new ArrayList<>();
        private final Text joined = new Text();

        @Override
        protected void reduce(Text key, Iterable<Text> values, Context context) throws IOException, InterruptedException {
            lefts.clear();
            rights.clear();
            for (Text value : values) (value.charAt(0) == 'R' ? rights : lefts).add(value.toString().substring(1));
            for (String left : lefts) {
                for (String right : rights) {
                    joined.set(left + '\t' + right);
                    context.write(joined, NullWritable.get());
                }
            }
        }
    }

    @Override
    public int run(String[] arguments) throws Exception {
        Path right = new Path(arguments[2]);
        getConf().set("join.right", right.getName());
        getConf().set("join.key", arguments[4]);
        getConf().set("join.last", arguments[5]);
        Job job = Job.getInstance(getConf(), "Java join");
        job.setJarByClass(JavaJoin.class);
        FileInputFormat.addInputPath(job, new Path(arguments[1]));
        FileOutputFormat.setOutputPath(job, new Path(arguments[3]));
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(NullWritable.class);
        if (arguments[0].equals("map")) {
            job.addCacheFile(new URI(right + "#right"));
            job.setMapperClass(LookupMapper.class);
            job.setNumReduceTasks(0);
        } else {
            FileInputFormat.addInputPath(job, right);
            job.setMapperClass(TaggingMapper.class);
            job.setMapOutputValueClass(Text.class);
            job.setReducerClass(PairingReducer.class);
        }
        return job.waitForCompletion(true) ? 0 : 1;
    }

    public static void main(String[] arguments) throws Exception {
        System.exit(ToolRunner.run(new JavaJoin(), arguments));
    }
}
